"""What an ACP agent may send during a prompt, and the events that come of it."""

import asyncio

import pytest
from acp import schema

from threadwise import Notice
from threadwise.adapters.agents.acp.prompts import Prompt
from threadwise.adapters.agents.acp.updates import Updates
from threadwise.adapters.agents.wording import approval


@pytest.mark.parametrize(
    "novelty",
    [
        {"kind": "browse"},
        {"status": "queued"},
        {"content": [{"type": "novel"}]},
        {"locations": [1]},
    ],
)
async def test_a_tool_call_of_a_newer_agent_fails_no_turn(novelty):
    updates = Updates(prompt := Prompt("s"))
    updates.take({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Browse"} | novelty)
    prompt.end()
    assert prompt.error is None
    assert Notice("Browse") in [await prompt.next(), await prompt.next()]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("keep\ndrop\n", "keep\n", "@@ -1,2 +1 @@\n keep\n-drop"),
        ("all", "", "@@ -1 +0,0 @@\n-all"),
        (None, "new", "@@ -0,0 +1 @@\n+new"),
    ],
)
async def test_the_approval_of_an_edit_shows_what_goes_as_well_as_what_comes(old, new, shown):
    edit = {"type": "diff", "path": "/a", "oldText": old, "newText": new}
    request = {
        "sessionId": "s",
        "toolCall": {"toolCallId": "t", "title": "Edit", "content": [edit]},
        "options": [{"optionId": "go", "name": "Go", "kind": "allow_once"}],
    }
    asking = asyncio.create_task(
        Updates(prompt := Prompt("s")).ask(schema.RequestPermissionRequest.model_validate(request))
    )
    permission = await prompt.next()
    permission.answer("go")
    assert await asking == "go"
    assert permission.question == approval("Edit", f"--- /a\n+++ /a\n{shown}")
