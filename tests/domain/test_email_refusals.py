import pytest

from threadwise.domain.email.refusals import (
    Meaning,
    imap_refusal_passes,
    quota_pause_seconds,
    smtp_meaning,
    token_refusal_passes,
)

TEMPORARY, OVER_QUOTA, TOO_LARGE, FINAL = Meaning


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        ("451 4.3.0 try later", TEMPORARY),
        ("450 5.1.1 a soft bounce", TEMPORARY),
        ("550 4.7.1 the class says that it passes", TEMPORARY),
        ("550 5.4.5 Daily user sending quota exceeded.", OVER_QUOTA),
        ("550 5.7.233 - Your message can't be sent", OVER_QUOTA),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", OVER_QUOTA),
        ("554 5.7.1 <DATA>: Data command rejected: only 10 messages per day", OVER_QUOTA),
        ("552 Message would take you over your relay quota of 500", OVER_QUOTA),
        ("454 Throttling failure: Daily message quota exceeded", OVER_QUOTA),
        ("554 5.2.270 MapiExceptionMaxSubmissionExceeded", TOO_LARGE),
        ("550 5.3.4 no", TOO_LARGE),
        ("552 no", TOO_LARGE),
        ("554 Message too big", TOO_LARGE),
        ("552 5.2.2 the recipient is over quota", FINAL),
        ("550 5.1.1 no such user, whatever your daily limit", FINAL),
        ("554 5.7.1 <rate-limit@example.org>: Relay access denied", FINAL),
        ("554 spam, says filter 5.4.5", FINAL),
    ],
)
def test_smtp_replies(reply, meaning):
    assert smtp_meaning(int(reply[:3]), reply[4:]) is meaning


def test_replies_to_rcpt_that_mean_something_else_there():
    assert smtp_meaning(552, "mailbox full", is_of_recipient=True) is FINAL
    assert smtp_meaning(552, "5.5.3 too many recipients", is_of_recipient=True) is TEMPORARY


def test_the_wait_for_a_quota_slows_down_and_ends():
    waits = [quota_pause_seconds(waited) for waited in (0, 8, 86_400, 3 * 86_400)]
    assert waits == [1, 8, 600, None]


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("[ALERT] Too many simultaneous connections. (Failure)", True),
        ("[ALERT] Account exceeded command or bandwidth limits. (Failure)", True),
        ("User is authenticated but not connected.", True),
        ("[unavailable] The password database is down", True),
        ("Server Unavailable. 15", True),
        ("[AUTHENTICATIONFAILED] Check it, and try again later", False),
        ("[ALERT] Application-specific password required", False),
        ("LOGIN failed.", False),
        ("Mailbox doesn't exist: Temporary", False),
    ],
)
def test_imap_refusals(text, passes):
    assert imap_refusal_passes(text) is passes


def test_token_refusals():
    assert token_refusal_passes(429, "invalid_request", "")
    assert token_refusal_passes(400, "", "")
    assert token_refusal_passes(400, "invalid_grant", "AADSTS50196: a client request loop")
    assert not token_refusal_passes(400, "invalid_grant", "Token has been expired or revoked.")
    assert not token_refusal_passes(401, "invalid_client", "AADSTS7000215: Invalid client secret")
