"""The lines that announce another mail: "Original Message" and "Forwarded message"."""

import re

from threadwise.domain.conversation.header_blocks import header_block_end

_FORWARD_LINE = re.compile(
    r"(?:begin |anfang der |début du |inicio del |início da |inizio )?"
    r"(?:forwarded (?:message|mail|by)|weitergeleitete[rn]? (?:nachricht|e-mail)"
    r"|message (?:transféré|réexpédié)|mensaje reenviado|mensagem (?:re)?encaminhada"
    r"|messaggio inoltrato|doorgestuurd bericht|vidarebefordrat (?:meddelande|brev|mejl)"
    r"|(?:start på )?videresendt (?:meddelelse|melding|besked)"
    r"|(?:edelleen)?(?:välitetty|lähetetty) viesti"
    r"|wiadomość przekazana|przekazana wiadomość|treść przekazanej wiadomości|přeposlaná zpráva"
    r"|továbbított üzenet|(?:пересылаемое|перенаправленное|пересланное) сообщение"
    r"|начало переадресованного сообщения|переслане повідомлення|转发的?邮件|下面是被转发的邮件"
    r"|轉寄的?郵件|転送(?:された)?メッセージ|전달된 메시지)",
    re.IGNORECASE,
)
_PROSE = r"""(?>[\s"'`“”„‘’«»()\[\]{},.;?!]|&nbsp;)*+"""
# Two or more signs that prose does not have. A person's own heading has fewer, or is "**Bold:**".
_DECORATION = rf"(?>{_PROSE}[\W_]){{2,}}+{_PROSE}"
_ORIGINAL_LINE = re.compile(
    rf"(?!>){_DECORATION}"
    r"(?:original(?: |-)?(?:message(?: follows)?|e?-?mail|nachricht|meddelande)|reply message"
    r"|ursprüngliche (?:nachricht|mail|mitteilung)|(?:message|e-mail|mail) (?:d['’]origine|original)"
    r"|mensa(?:je|gem) original|messaggio originale|oorspronkelijk bericht|origineel bericht"
    r"|ursprungligt meddelande|oprindelig (?:meddelelse|besked)|opprinnelig melding|alkuperäinen viesti"
    r"|oryginalna wiadomość|wiadomość oryginalna|původní (?:zpráva|e-mail)|eredeti üzenet|mesaj original"
    r"|or[ij]+inal mesaj|исходное сообщение|вихідне повідомлення"
    r"|原始邮件|原始郵件|邮件原件|元のメッセージ"
    rf"|원본 (?:메시지|메일))(?!:\*\*$):?+{_DECORATION}"
    # BlackBerry's and EarthLink's have no dashes, and a helpdesk's asks for the reply above it.
    r"|original message|\[original message\]|##- .{1,80} -##",
    re.IGNORECASE,
)


def is_forward_line(line: str) -> bool:
    is_heading = "--" in line or line.endswith((":", "："))
    return is_heading and bool(_FORWARD_LINE.match(line[:200].lstrip(">-_= ")))


def is_original_line(line: str) -> bool:
    """Dashes before it need none after it."""
    return bool(_ORIGINAL_LINE.fullmatch(f"{line}--" if line.startswith("---") else line))


def title_end(lines: list[str], index: int) -> int:
    """Where the title at `index` ends, with the headers under it if there are any."""
    return (index + 1 < len(lines) and header_block_end(lines, index + 1)) or index + 1
