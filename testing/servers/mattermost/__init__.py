"""A strict stand-in for a Mattermost server: REST v4 and the websocket, in memory.

It has the routes that the adapter, the demo and the tests use; any other is a 404, and a query
parameter that it does not model is refused. Within those it refuses what the real server refuses a
bot, with the same status and error id. Where versions of the server differ, it behaves like the one
that asks more of a client. It shares no code with the adapter, so that one misunderstanding cannot
pass on both sides.
"""

from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.server import MattermostStandIn

__all__ = ["MattermostStandIn", "User"]
