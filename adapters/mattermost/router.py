"""The Mattermost rules for a bot of your own, with their memory and the time looked after."""

import json
import time
from collections.abc import Callable, MutableMapping
from typing import Any

from threadwise.adapters.router_memory import RouterMemory
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.standalone import (
    MattermostRouting,
    check_names_no_users,
    route_mattermost,
)
from threadwise.domain.routing.standalone import check_policy


class MattermostRouter:
    """Decides about the posts that `bot` sees, and keeps what it must remember in `memory`.

    `bot` is what `GET /users/me` gave. The policy must name users by id: see its `with_ids`.
    """

    def __init__(
        self,
        policy: MattermostPolicy,
        memory: MutableMapping[str, Any],
        *,
        bot: Json,
        clock: Callable[[], float] = time.time,
    ) -> None:
        check_policy(policy, MattermostPolicy)
        check_names_no_users(policy)
        if not (text_at(bot, "id") and text_at(bot, "username")):
            raise TypeError('bot must be the user, as a dict with its "id" and "username"')
        self._policy = policy
        self._memory = RouterMemory(memory)
        self._bot = bot
        self._clock = clock

    def route(self, frame: str | bytes | Json) -> MattermostRouting | None:
        """Decide about a websocket frame, parsed or not. It is None unless that brings a new post."""
        event = json.loads(frame) if isinstance(frame, str | bytes) else frame
        if not (isinstance(event, dict) and event.keys() & {"event", "seq_reply", "status"}):
            raise TypeError("this is no websocket frame; a post goes to route_post")
        if event.get("event") != "posted":
            return None
        data = event["data"]
        return self.route_post(json.loads(data["post"]), channel_type=data["channel_type"])

    def route_post(self, post: Json, *, channel_type: str) -> MattermostRouting:
        """Decide about a new post that came another way. Pass the bot's own too."""
        routing = route_mattermost(
            post,
            self._policy,
            self._memory,
            bot=self._bot,
            channel_type=channel_type,
            now=self._clock(),
        )
        self._memory.write(routing.remember)
        return routing
