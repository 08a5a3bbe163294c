"""Mattermost routing for a bot of your own."""

from attrs import frozen

from threadwise.domain.inputs.wire import Json
from threadwise.domain.mattermost.mentions import without_channel_pings
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent, read_post
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Routing, a_post, summary


@frozen(kw_only=True)
class MattermostRouting(Routing):
    """What to do about a Mattermost post. `text` is without the leading mention."""

    text: str
    channel_id: str
    root_id: str
    """Of the response: a true root, or "" for a flat answer."""

    def post(self, text: str) -> Json:
        """The body for `POST /posts`: in the right thread, and pinging no whole channel."""
        if self.verdict != "answer":
            raise ValueError(f"the verdict was {self.verdict}, so there is no response")
        return {
            "channel_id": self.channel_id,
            "root_id": self.root_id,
            "message": without_channel_pings(text),
        }


class NoPost(TypeError, ValueError):
    """A `ValueError` too, which is what released programs catch."""


def check_names_no_users(policy: MattermostPolicy) -> None:
    if names := policy.usernames():
        raise ValueError(
            f"the policy names users, not ids: {', '.join(sorted(names))}; use with_ids"
        )


def route_mattermost(
    post: Json,
    policy: MattermostPolicy,
    memory: Memory,
    *,
    bot: Json,
    channel_type: str,
    now: float = 0,
) -> MattermostRouting:
    """Decide about a new post. Pass the bot's own posts too.

    `bot` is what `GET /users/me` gave, and `channel_type` is in the `posted` event. The policy must
    name users by id; `MattermostPolicy.with_ids` turns usernames into ids.
    """
    if not (isinstance(post, dict) and "id" in post):
        raise NoPost(
            'this is no post; a `posted` event has it as JSON in ["data"]["post"], '
            "and a MattermostRouter takes the whole frame"
        )
    if channel_type not in ("O", "P", "G", "D"):
        raise ValueError(f'channel_type must be "O", "P", "G" or "D", not {channel_type!r}')
    check_names_no_users(policy)
    rules, event = (
        MattermostRules(policy, bot["id"], bot["username"]),
        PostEvent(post, channel_type),
    )
    fields, address = summary(rules.route(event, memory, now))
    message = read_post(event, rules.identity, rules.username)
    root_id = (
        rules.envelope(a_post(opens_response=True), address, memory).fields["root_id"]
        if address
        else ""
    )
    return MattermostRouting(
        **fields, text=message.text, channel_id=message.channel, root_id=root_id
    )
