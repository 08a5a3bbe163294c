"""Which refusals to believe. The server gives some of them when its database fails, too.

1. A failed look-up of permissions or of a post's channel reads like a real refusal. It is believed
   when it comes three times, and the database answers another query before each repeat.
2. A failed look-up of a root reads like a bad root. It is believed if the root, asked for by
   itself, is missing or unfit: on that route a failure is a 500.
"""

from threadwise.domain.inputs.wire import Json

PAUSES_BEFORE_REPEATS_SECONDS = (0.5, 2)

DOUBTFUL = ("api.context.permissions.app_error", "api.context.invalid_param.app_error")
BAD_ROOT = (
    "api.post.create_post.root_id.app_error",
    "api.post.create_post.channel_root_id.app_error",
)


def takes_replies(root: Json | None, channel_id: str) -> bool:
    if root is None or root.get("delete_at") or root.get("root_id"):
        return False
    return root.get("channel_id") == channel_id
