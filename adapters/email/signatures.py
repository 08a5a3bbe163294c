"""What follows a person's last word: a signature, "Sent from my phone", ruled lines, a footer."""

import re
from collections.abc import Sequence

_MAX_LINES = 30
_MAX_LINES_AFTER_BARE_DASHES = 8

_DEVICE = (
    r"i(?:phone|pad|pod|os)|android|blackberry|galaxy|samsung|huawei|xiaomi|pixel|xperia|outlook"
    r"|windows|yahoo|gmail|aol|proton ?mail|airmail|mailbox|spark|superhuman|bluemail|typeapp|k-9"
    r"|thunderbird|sparrow|nine|mail\.ru|gmx|web\.de|(?:smart|cell ?)?phone|cell|mobi+l\w*|tablet"
    r"|handy|móvil|celular|cellulare|téléphone|telefo\w+|portable|courrier|correo|posta|почты"
)
_SENT_FROM = (
    r"(?:sent|envoyé|enviado|inviato|verzonden|verstuurd|gesendet|skickat|sendt|lähetetty|wysłane"
    r"|wysłano|odesláno|trimis|dikirim|отправлено|надіслано)(?: securely)?"
    r"(?: (?:from|via|with|using|by|on|de la|de|depuis|avec|à partir de|desde|con|do|da|dal|pelo|com"
    r"|vanaf|vanuit|met|von|mit|från|fra|z|ze|dari|из|с|со|з))?"
    r"|get|download|obtenir|télécharge[rz]|obtener|obter|baixe o|scarica|ottieni|hämta|hent|pobierz"
    r"|from my|von meinem(?:/meiner)?|diese nachricht wurde (?:von|mit)"
)
_FILLER = frozenset(
    "my a an the for on of app mail email device secure wireless mon ma pour mi para meu o mio per "  # noqa: SIM905
    "mijn voor meinem meiner der für mit gesendet min för til mojego dla mého meu saya моего мого "
    "для мобильной appareil dispositivo apparaat".split()
)
_SENT_LINE = re.compile(rf"(?:{_SENT_FROM}) (.+)", re.IGNORECASE)
_NAMES_A_DEVICE = re.compile(rf"(?<![^\W_])(?:{_DEVICE})", re.IGNORECASE)
_SENT_LINE_BY_LANGUAGE = re.compile(
    r"[从從]我的.{1,20}(?:发送|傳送)|发自我的.{1,20}|[\w ]{1,20}から送信|나의 .{1,20}에서 보냄"
    r"|(?:获取|取得) ?outlook for \w+|outlook für \w+(?: beziehen| herunterladen)?"
    r"|yahoo mail: search, organi[sz]e, conquer"
    r"|outlook voor \w+ downloaden|i(?:phone|pad)['’]\w+ gönderildi|lähetetty i(?:phone|pad)\w+",
    re.IGNORECASE,
)
_APP_FOR = re.compile("(?:outlook|bluemail|typeapp) for ", re.IGNORECASE)
_LINK = re.compile(r"[<(]?https?://\S*|[\[\]]")
_APOLOGY = re.compile(
    r"[,.;] {1,2}(?:so )?(?:please )?(?:excuse|pardon|forgive|sorry for|apologies for) "
    r"(?:any |my |the )?(?:typo|brevity|spelling|errors).{0,25}$",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-_=*~#+—–]{2,}|[ᐧ—]")
_POSTSCRIPT = re.compile(r"\s{0,9}p\.? ?(?:p\.? ?)?s\b", re.IGNORECASE)
_FOOTER = re.compile(
    r"mailing list|listinfo|unsubscribe|intended (?:solely|only|recipient)|disclaimer"
    r"|confidentiality not|received this (?:e-?mail|message) in error",
    re.IGNORECASE,
)


def is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line.strip()))


def without_signature(lines: Sequence[str], *, after_quote: bool = False) -> list[str]:
    """`lines` up to the last that the person wrote for this mail. They hold no quoted line."""
    kept = _without_boilerplate(lines)
    filled = [index for index, line in enumerate(kept) if line.strip()][-_MAX_LINES:]
    for position, index in enumerate(filled):
        if not kept[index].lstrip().startswith(("--", "__")):
            continue
        below = [kept[later] for later in filled[position + 1 :]]
        # Right under a quote there is nothing left that a ruled line could be setting apart.
        follows_quote = after_quote and not any(line.strip() for line in kept[:index])
        if follows_quote and is_rule(kept[index]) and _FOOTER.search(" ".join(below)):
            return []
        if _starts_signature(kept, index, below, follows_quote):
            postscript = next((n for n in filled[position:] if _POSTSCRIPT.match(kept[n])), None)
            above = _without_boilerplate(kept[:index])
            return above if postscript is None else [*above, "", *kept[postscript:]]
    return kept


def _starts_signature(lines: list[str], index: int, below: list[str], follows_quote: bool) -> bool:
    line = lines[index].replace("\xa0", " ")
    if line.rstrip() != "--" or sum(other.startswith("```") for other in below) % 2:
        return False
    if follows_quote and line != "--":
        return True
    # Someone may have typed into the signature, or used dashes to set a question apart.
    if any(other.rstrip().endswith(("?", "？")) for other in below):
        return False
    if follows_quote:
        return True
    above = [other for other in lines[:index] if other.strip()]
    if not above or above[-1].rstrip().endswith(":"):
        return False
    if line != "--":
        return True
    return (
        len(below) <= _MAX_LINES_AFTER_BARE_DASHES
        and all(map(_could_open_a_signature, below[:1]))
        and not any(other.strip() == "--" or _is_sentence(other) for other in below)
    )


def _could_open_a_signature(line: str) -> bool:
    """A name, an address or a link; not figures, and nothing that ends as a sentence does."""
    line = line.strip()
    if "@" in line or "://" in line or _is_sent_from_a_device(line):
        return True
    has_spaces_between_words = line.lower() != line.upper()
    is_short = len(line.split()) <= 5 if has_spaces_between_words else len(line) <= 8
    return is_short and not re.search(r"\d|(?:\w{4}[.!]|[。！])$", line)


def _is_sentence(line: str) -> bool:
    words = line.split()
    return sum(word.islower() for word in words) >= 4 and not _is_sent_from_a_device(line)


def _without_boilerplate(lines: Sequence[str]) -> list[str]:
    end = len(lines)
    while end and (
        not lines[end - 1].strip()
        or is_rule(lines[end - 1])
        or _is_sent_from_a_device(lines[end - 1])
    ):
        end -= 1
    return list(lines[:end])


def _is_sent_from_a_device(line: str) -> bool:
    """True of "Sent from my iPhone", but not of "Sent from my iPhone and it never arrived"."""
    if len(line) > 200:
        return False
    line = _APOLOGY.sub("", _LINK.sub("", line)).strip(" \t\xa0\u200b\u2063<>()*_-.")
    if _SENT_LINE_BY_LANGUAGE.fullmatch(line):
        return True
    if not (sent := _SENT_LINE.fullmatch(line)) or line.endswith("?"):
        return False
    if line.lower().startswith(("get ", "download ")) and not _APP_FOR.search(line):
        return False
    words = sent[1].split()
    is_model = line.startswith("Sent from my ") and any(c.isdigit() for c in sent[1])
    return (
        len(words) <= 8
        and (is_model or bool(_NAMES_A_DEVICE.search(sent[1])))
        and all(
            word in _FILLER
            or not word.islower()
            or not word.isalpha()
            or _NAMES_A_DEVICE.fullmatch(word)
            for word in words
        )
    )
