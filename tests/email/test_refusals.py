"""Refusals that pass. The providers' words come from stand-ins."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.email.front import moody_imap
from tests.email.office import ANN, BO, PASSWORD, attachments, recall, text
from tests.support.running import serving
from threadwise import File


@pytest.mark.parametrize(
    ("refused", "reply"),
    [
        ("LOGIN", "TAG NO [ALERT] Too many simultaneous connections. (Failure)"),
        ("LOGIN", "* NO [ALERT] The server is busy\r\nTAG NO LOGIN failed."),
        ("EXAMINE", "TAG BAD User is authenticated but not connected."),
        ("EXAMINE", "TAG NO [UNAVAILABLE] Try again"),
    ],
)
async def test_a_passing_refusal_at_the_start_is_waited_out(
    dovecot, office, tmp_path, refused, reply
):
    replies = [reply]

    def answer(command):
        return replies.pop() if replies and command.startswith(refused) else None

    async with moody_imap(dovecot, answer) as settings:
        async with serving(recall, office.account(**settings), store=tmp_path):
            assert (text(await office.ask()), replies) == ("hello", [])


async def test_a_token_endpoint_that_is_unavailable_at_the_start_is_waited_out(
    dovecot, office, tmp_path
):
    refusals = [web.json_response({"error": "temporarily_unavailable"}, status=400)]

    async def grant(request):
        return refusals.pop() if refusals else web.json_response({"access_token": PASSWORD})

    application = web.Application()
    application.router.add_post("/token", grant)
    async with TestServer(application) as endpoint:
        url = str(endpoint.make_url("/token"))
        oauth = {"oauth_token_url": url, "oauth_client_id": "id", "oauth_refresh_token": "r"}
        account = office.account(password=None, allow_cleartext=True, **oauth)
        async with serving(recall, account, store=tmp_path):
            assert (text(await office.ask()), refusals) == ("hello", [])


def replies_to(command, outgoing):
    at_rcpt = outgoing.rcpt_replies.setdefault(ANN, [])
    return {"MAIL": outgoing.mail_replies, "RCPT": at_rcpt, "DATA": outgoing.data_replies}[command]


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA"])
async def test_a_daily_quota_is_waited_out(office, tmp_path, command):
    replies = replies_to(command, office.outgoing)
    replies.append("550 5.4.5 Daily user sending quota exceeded.")
    async with serving(recall, office.account(), store=tmp_path):
        assert (text(await office.ask()), replies) == ("hello", [])


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA"])
async def test_too_large_is_known_by_its_enhanced_code(office, tmp_path, command):
    async def agent(turn):
        yield File("small", b"1")
        yield File("large", b"12345")

    replies_to(command, office.outgoing).append("554 5.2.270 MapiException")
    async with serving(agent, office.account(), store=tmp_path):
        answer = await office.ask(cc=BO)
    assert (list(attachments(answer)), answer.recipients) == (["small"], [ANN, BO])
