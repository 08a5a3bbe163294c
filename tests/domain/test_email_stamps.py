import pytest

from tests.domain.desk import letter, mail_policy
from threadwise.domain.email.stamps import Stamp, is_at_home, trusted_depth, usual_stamp

PASS = "dmarc=pass header.from=example.org"


def stamped(*servers):
    """Topmost first. An empty name stands for a header without an id."""
    return letter(authentication_results=tuple(f"{s}; {PASS}".lstrip("; ") for s in servers))


@pytest.mark.parametrize(
    ("mailbox", "stamp"),
    [
        ([["mx.a.org"], ["MX.a.org", "forged"], ["other"]], Stamp(("mx.a.org",), 2)),
        ([["mx12.a.org"], ["mx1.a.org"], ["mx1.a.org"]], Stamp(("mx1.a.org", "mx12.a.org"), 3)),
        ([[""], [""], ["mx.a.org"]], Stamp((), 2)),
        ([["mx.a1.org"], ["mx.a2.org"]], None),
        ([["mx.a.org"], []], None),
        ([["one", "forged"], ["two", "forged"]], None),
        ([['"not a host"']], None),
        ([], None),
    ],
)
def test_the_usual_stamp_is_on_top_of_more_than_half_of_the_mail(mailbox, stamp):
    assert usual_stamp([stamped(*servers) for servers in mailbox]) == stamp


@pytest.mark.parametrize(
    ("ids", "at_home"),
    [
        (("example.org", "mx.example.net"), True),
        (("mx.example.org", "mx.evil.example"), False),
        (("evil-example.org",), False),
        ((), False),
    ],
)
def test_a_stamp_is_at_home_if_all_its_ids_are(ids, at_home):
    assert is_at_home(Stamp(ids, 1), ["example.org", "example.net"]) is at_home


@pytest.mark.parametrize(
    ("headers", "by_id", "by_topmost"),
    [
        ([f"mx; {PASS}"], 0, 0),
        ([f"relay; {PASS}", "relay; bimi=none", f"mx; {PASS}"], 1, 0),
        (["mx; bimi=none", f"relay; {PASS}"], None, None),
        ([PASS], None, 0),
        ([], None, None),
    ],
)
def test_depth_counts_the_verdicts_above_the_one_that_is_believed(headers, by_id, by_topmost):
    mail = letter(authentication_results=tuple(headers))
    assert trusted_depth(mail, mail_policy(trusted_authserv_ids="mx")) == by_id
    assert trusted_depth(mail, mail_policy(trust_topmost_authentication_results=True)) == by_topmost
