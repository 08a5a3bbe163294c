from tests.agents.kinds import ag_ui_pydantic_ai
from tests.agents.support import Bot, Log


async def test_two_calls_are_decided_apart_with_talk_between(tmp_path):
    server, log = ag_ui_pydantic_ai.program(tmp_path), Log(tmp_path)
    await server.start()
    try:
        async with Bot(server.agent) as bot:
            thread = bot.thread()
            assert "Approval needed" in await thread.say("both")
            assert "Approval needed" in await thread.say("yes")
            assert await thread.say("count") == "turn 2"
            assert not log.count("deployed")
            assert await thread.say("no") == "deployed"
            results = (await thread.say("results")).split("; ")
    finally:
        await server.kill()
    assert sorted(results) == ["The tool call was denied.", "done"]
    assert log.count("deployed") == 1
