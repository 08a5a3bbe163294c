"""Reply and forward prefixes, as mail clients write them in their users' languages."""

import re

_REPLY = "re aw sv vs antw antwoord odp res rif r ynt atb vá svar bls trả.lời απ σχετ отв ответ відп השב رد پاسخ ตอบกลับ 回复 回覆 答复 答覆 返信 회신 답장"  # noqa: E501
_FORWARD = "fw fwd wg tr rv enc i vb vl fs doorst pd ilt i̇lt továbbítás trs πρθ пересл הועבר 转发 轉寄 轉發 転送 전달"  # noqa: E501


def _prefixes(words: str) -> re.Pattern[str]:
    tags = r"(?:\[[^\]]{1,30}\] ?){0,3}"  # a server's, as in "[EXTERNAL] Re: Plan"
    counter = r"(?: ?(?:\[\d+\]|\(\d+\)|\^\d+))?"
    return re.compile(
        rf"(?>{tags}(?:{'|'.join(words.split())}){counter} ?[:：]\s*)*+", re.IGNORECASE
    )


_REPLY_PREFIXES = _prefixes(_REPLY)
_ALL_PREFIXES = _prefixes(f"{_REPLY} {_FORWARD}")


def topic(subject: str) -> str:
    """The subject for comparing: without prefixes, case or extra space."""
    return " ".join(_ALL_PREFIXES.sub("", subject.strip(), count=1).casefold().split())


def reply_subject(subject: str) -> str:
    return f"Re: {_REPLY_PREFIXES.sub('', subject.strip(), count=1)}".strip()
