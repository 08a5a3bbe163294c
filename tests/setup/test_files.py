"""What `init` writes and refuses to write. Nothing here connects."""

import pytest

from tests.setup.commands import terminal
from threadwise.adapters.email.providers import PROVIDERS
from threadwise.app.config.file import load_config

CHAT = ["init", "mattermost", "--url", "chat.example.org", "--allow", "ann", "--no-connect"]
SECRETS = dict.fromkeys(("MAIL_PASSWORD", "MAIL_CLIENT_SECRET", "MATTERMOST_TOKEN"), "hunter2")


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_provider_is_known_by_its_address(cli, name):
    provider = PROVIDERS[name]
    flags = ["--address", f"bot@{provider.domains[0]}", "--allow", "@example.org", "--no-connect"]
    flags += ["--tenant", "t", "--client-id", "c"] * (name == "microsoft365")
    flags += ["--trust", "mx.example.org"] * (not provider.trust)
    assert (await cli.run("init", "Email", *flags))[0] == 0
    (account,) = load_config(cli.file, environment=SECRETS).accounts
    assert (account.imap_url, account.smtp_url) == (provider.imap_url, provider.smtp_url)
    assert account.sender_authentication == "required"
    assert len(cli.file.read_text().splitlines()) < 25


async def test_bare_hosts_get_the_scheme_of_their_port_and_text_stays_text(cli):
    login = 'DOMAIN\\"bot" ${HOME}'
    flags = ["--imap-url", "mail.example.org", "--smtp-url", "mail.example.org:587"]
    flags += ["--address", "bot@example.org", "--allow", "*", "--trust", "off", "--username", login]
    assert (await cli.run("init", "email", "--no-connect", *flags))[0] == 0
    (account,) = load_config(cli.file, environment=SECRETS).accounts
    assert account.imap_url == "imaps://mail.example.org"
    assert account.smtp_url == "smtp://mail.example.org:587"
    assert account.login == login


async def test_a_model_with_a_key(cli):
    cli.export(AGENT_TOKEN="hunter2")
    await cli.run(*CHAT, "--agent", "https://llm.example.org/v1/chat/completions", "--model", "m")
    assert cli.written()["agent"] == {
        "kind": "openai",
        "base_url": "https://llm.example.org/v1",
        "model": "m",
        "api_key": "${AGENT_TOKEN}",
    }


async def test_no_file_is_replaced_unasked(cli):
    cli.file.write_text("mine")
    (own_agent := cli.folder / "my_agent.py").write_text("async def agent(turn): ...")
    code, output = await cli.run(*CHAT)
    assert (code, cli.file.read_text(), "--force" in output) == (2, "mine", True)
    async with terminal(*CHAT) as screen:
        await screen.answer("Replace")
        assert (await screen.exit_code(), cli.file.read_text()) == (2, "mine")
    assert (await cli.run(*CHAT, "--force"))[0] == 0
    assert cli.written()["mattermost"]["url"] == "https://chat.example.org"
    assert own_agent.read_text() == "async def agent(turn): ..."


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--url", "https://bot:hunter2@chat.example.org"], "--url: must not hold a user"),
        (["--agent", "https://example.org/turn?key=hunter2"], "--agent: has a query"),
        (["--agent", "nowhere:agent"], "--agent: cannot load"),
        (["--ca-file", "missing.pem"], "--ca-file: cannot read"),
        (["--address", "bot@example.org"], "--address: does not go with"),
        (["--config", "missing/bot.toml"], "a folder that exists"),
    ],
)
async def test_a_wrong_flag_is_named(cli, flags, problem):
    code, output = await cli.run(*CHAT, *flags)
    assert (code, list(cli.folder.iterdir())) == (2, [])
    assert problem in output
    assert "hunter2" not in output


async def test_without_a_terminal_a_missing_secret_is_named(cli, closed_port):
    code, output = await cli.run("init", "mattermost", "--url", f"127.0.0.1:{closed_port}")
    assert (code, "MATTERMOST_TOKEN: is not set" in output) == (2, True)


@pytest.mark.parametrize(("key", "code"), [("\x03", 130), ("\x04", 1)])
async def test_leaving_the_questions_writes_nothing(cli, key, code):
    async with terminal("init") as screen:
        await screen.answer("Platform", key, end="")
        assert await screen.exit_code() == code
    assert "Traceback" not in screen.screen
    assert list(cli.folder.iterdir()) == []
