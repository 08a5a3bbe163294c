"""What a mail server's refusal means. A specific code decides; without one, the server's words do."""

import re
from enum import Enum, auto

MAX_QUOTA_PAUSE_SECONDS = 600
MAX_QUOTA_WAIT_SECONDS = 2 * 24 * 3600


class Meaning(Enum):
    TEMPORARY = auto()
    OVER_QUOTA = auto()
    """The account has sent all that it may, for now."""
    TOO_LARGE = auto()
    FINAL = auto()


# https://www.rfc-editor.org/rfc/rfc3463, without the class
_ENHANCED_STATUS = re.compile(r"#?([45])\.(\d{1,3}\.\d{1,3})\b")
_BY_STATUS = {
    "2.3": Meaning.TOO_LARGE,
    "3.4": Meaning.TOO_LARGE,
    "2.270": Meaning.TOO_LARGE,  # Microsoft
    "4.5": Meaning.OVER_QUOTA,  # Gmail
    "1.90": Meaning.OVER_QUOTA,  # Microsoft: the mailbox's, then the tenant's
    "7.232": Meaning.OVER_QUOTA,
    "7.233": Meaning.OVER_QUOTA,
    "7.236": Meaning.OVER_QUOTA,
}
_VAGUE_STATUSES = ("", "0.0", "2.0", "3.0", "6.0", "7.0", "7.1")
_TOO_MANY_RECIPIENTS = "5.3"
_ADDRESS = re.compile(r"\S+@\S+")
_QUOTA_WORDS = re.compile(
    r"submissionquota|rate.?limit|too many (messages|e?mails)|per (day|hour|24 hours)"
    r"|\b(daily|hourly|sending|relay) (\w+ ){0,2}(quota|limit)",
    re.IGNORECASE,
)
_SIZE_WORDS = re.compile(r"too (large|big)|size (limit )?exceed|maxsubmissionexceed", re.IGNORECASE)

# https://www.rfc-editor.org/rfc/rfc5530, and Gmail's THROTTLED
_PASSING_CODES = re.compile(
    r"\[(UNAVAILABLE|LIMIT|INUSE|SERVERBUG|OVERQUOTA|THROTTLED)\]", re.IGNORECASE
)
_WRONG_SETTINGS = re.compile(
    r"\[(AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|NONEXISTENT|NOPERM)\]"
    r"|password|credentials|(n't|not) exist",
    re.IGNORECASE,
)
_PASSING_WORDS = re.compile(
    r"too many|maximum number|limits? (exceeded|reached)|bandwidth|throttl|not connected"
    r"|temporar|unavailable|\bbusy|\blater\b|(internal|server|system) error",
    re.IGNORECASE,
)

_PASSING_OAUTH_ERRORS = re.compile(r"temporarily_unavailable|server_error|slow_down|rate_limit")
# Microsoft's throttling and transient faults, which come under any error's name.
_PASSING_OAUTH_DESCRIPTIONS = re.compile(r"AADSTS(50196|90012|90024|90033|90055)\b")


def smtp_meaning(code: int, text: str, *, is_of_recipient: bool = False) -> Meaning:
    """Of a reply to MAIL, RCPT or DATA that is no success."""
    enhanced = _ENHANCED_STATUS.match(text)
    status_class, status = enhanced.groups() if enhanced else ("", "")
    # A reply may repeat an address, which anyone can choose.
    words = _ADDRESS.sub("", text) if status in _VAGUE_STATUSES else ""
    if _QUOTA_WORDS.search(words):
        return Meaning.OVER_QUOTA
    if code < 500 or status_class == "4" or (is_of_recipient and status == _TOO_MANY_RECIPIENTS):
        return Meaning.TEMPORARY
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    # To RCPT, a bare 552 is more often a full mailbox.
    is_bare_552 = code == 552 and status in _VAGUE_STATUSES and not is_of_recipient
    return Meaning.TOO_LARGE if is_bare_552 or _SIZE_WORDS.search(words) else Meaning.FINAL


def quota_pause_seconds(waited_seconds: float) -> float | None:
    """The pauses double. None once any daily quota must have been renewed: now tries count."""
    if waited_seconds > MAX_QUOTA_WAIT_SECONDS:
        return None
    return min(max(waited_seconds, 1), MAX_QUOTA_PAUSE_SECONDS)


def imap_refusal_passes(text: str) -> bool:
    """What is not known to pass is final: a wrong password, tried on and on, locks the account."""
    if _PASSING_CODES.search(text):
        return True
    return bool(_PASSING_WORDS.search(text)) and not _WRONG_SETTINGS.search(text)


def token_refusal_passes(status: int, error: str, description: str) -> bool:
    """A verdict on the grant is a 400 or 401 that names its error. RFC 6749, section 5.2."""
    if status not in (400, 401) or not error:
        return True
    return bool(
        _PASSING_OAUTH_ERRORS.match(error) or _PASSING_OAUTH_DESCRIPTIONS.search(description)
    )
