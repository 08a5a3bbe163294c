"""What follows from a message, in terms that name no platform.

Users import these values from here. Our own code names the module that defines each.
"""

from threadwise.domain.conversation.turn import RemoteFile as RemoteFile
from threadwise.domain.inputs.wire import Json as Json
from threadwise.domain.routing.effects import *  # noqa: F403
from threadwise.domain.routing.memory import *  # noqa: F403
from threadwise.domain.routing.targets import *  # noqa: F403
