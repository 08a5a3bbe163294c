"""Performing a step. Its key is the pending_post_id, which lasts 30 s, and a prop, which stays."""

from functools import partial
from typing import cast

import aiohttp

from threadwise.adapters.http import NoAnswer, outcome_of
from threadwise.adapters.mattermost.api import Api, ServerError
from threadwise.adapters.mattermost.emoji_names import names_of
from threadwise.adapters.mattermost.reading import posts_since
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Outcome, Rejected, Step
from threadwise.domain.inputs.wire import list_at, number_at, text_at
from threadwise.domain.mattermost.posts import QUESTION_PROP, STEP_PROP
from threadwise.domain.mattermost.refusals import BAD_ROOT, takes_replies
from threadwise.domain.mattermost.rules import SUPERSEDED, MattermostEnvelope

_CLOCK_SLACK_MS = 60_000


async def perform(api: Api, user_id: str, step: Step) -> Outcome:
    try:
        if step.action is Action.REACT:
            return await _react(api, user_id, step)
        if step.message_id is None:
            return await _post(api, user_id, step)
        if step.action is Action.EDIT:
            await _edit(api, step.message_id, step.part.text)
        elif await _has_replies(api, step.message_id, step):
            await _edit(api, step.message_id, SUPERSEDED)
        else:
            await api.call("DELETE", "posts", step.message_id)
        return Delivered(step.message_id)
    except (NoAnswer, ServerError) as error:
        return outcome_of(error)


async def _edit(api: Api, post_id: str, text: str) -> None:
    await api.call("PUT", "posts", post_id, "patch", json={"message": text})


async def _has_replies(api: Api, post_id: str, step: Step) -> bool:
    """Deleting it would delete other people's posts."""
    if step.envelope["root_id"]:
        return False
    return number_at(await api.find("posts", post_id), "reply_count") > 0


async def _react(api: Api, user_id: str, step: Step) -> Outcome:
    """The server keeps one for each post, user and name, so a repeat changes nothing."""
    if not (post_id := cast(MattermostEnvelope, step.envelope).get("post_id")):
        return Rejected("there is no post to react to")
    for name in names_of(step.part.text):
        try:
            reaction = {"user_id": user_id, "post_id": post_id, "emoji_name": name}
            await api.call("POST", "reactions", json=reaction)
        except ServerError as error:
            if error.status != 404:
                raise
        else:
            return Delivered(f"{post_id}:{name}")
    return Rejected("the server has no such emoji, or the post is gone")


async def _post(api: Api, user_id: str, step: Step) -> Outcome:
    envelope = cast(MattermostEnvelope, step.envelope)
    channel_id = envelope["channel_id"]
    if step.tries:
        for post in await posts_since(
            api, channel_id, api.server_ms(step.started_at) - _CLOCK_SLACK_MS
        ):
            if text_at(post, "props", STEP_PROP) == step.key and post["user_id"] == user_id:
                return Delivered(post.get("original_id") or post["id"])
    file_ids = []
    for number, file in enumerate(step.part.files):
        try:
            uploaded = await api.call("POST", "files", form=partial(_upload_form, channel_id, file))
        except ServerError as error:
            if error.is_final:
                return Rejected(str(error), file=number)
            raise
        file_ids.append(uploaded["file_infos"][0]["id"])
    post = step.envelope | {
        "message": step.part.text,
        "file_ids": file_ids,
        "pending_post_id": step.key,
        "props": {STEP_PROP: step.key} | ({QUESTION_PROP: "true"} if step.part.asks else {}),
    }
    try:
        created = await api.call("POST", "posts", json=post)
    except ServerError as error:
        if error.id not in BAD_ROOT:
            raise
        if takes_replies(await api.find("posts", envelope["root_id"]), channel_id):
            return NotSent(f"the server refused a root that is there: {error}")
        return Rejected(str(error), thread_gone=True)
    dropped = len(file_ids) - len(list_at(created, "file_ids"))
    return Delivered(
        created["id"], f"the server left out {dropped} of the files" if dropped > 0 else ""
    )


def _upload_form(channel_id: str, file: File) -> aiohttp.FormData:
    form = aiohttp.FormData({"channel_id": channel_id}, quote_fields=False)
    form.add_field("files", file.data, filename=file.name, content_type=file.media_type)
    return form
