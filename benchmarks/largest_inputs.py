"""Each parser on its largest inputs, and each limit just exceeded: python -m benchmarks.largest_inputs [WORD]

Every case runs in a process of its own, under a cap on memory and CPU time, so this needs Linux.
`growth` is the time for the whole input over the time for a quarter: 4 is linear, 16 quadratic.
It exits 1 if a case passes a cap or ends otherwise than it should.
"""

import asyncio
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from base64 import encodebytes
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tests.fuzz.test_agents import answer_of, http_agent, openai_agent
from tests.fuzz.test_imap import response_to
from threadwise.adapters.agents.completion import MAX_THOUGHT_CHARACTERS
from threadwise.adapters.agents.endpoint import MAX_LINE_BYTES
from threadwise.adapters.email import imap, mime, responses
from threadwise.adapters.email.composing import MAX_RENDERED_CHARACTERS
from threadwise.adapters.email.reading import read
from threadwise.adapters.lenient_json import loads
from threadwise.adapters.markdown import to_html
from threadwise.app.config import file
from threadwise.domain.conversation import answer
from threadwise.domain.conversation.quotes import unseen, without_known_mail
from threadwise.domain.delivery.splitting import split
from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.subjects import topic
from threadwise.domain.matrix.events import RoomEvent, read_message
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.mattermost.mentions import without_channel_pings
from threadwise.domain.mattermost.posts import PostEvent, read_post
from threadwise.ports.agent import AgentError
from threadwise.ports.store import MAX_WAITING
from threadwise.ports.transport import TransportError
from threadwise.testing import MemoryStore, matrix_event

CPU_SECONDS, MEMORY_BYTES = 15, 2**30
MAIL, HEADERS, IMAP_LINE = 36 * 2**20, mime.MAX_HEADER_BYTES - 100, imap._MAX_LINE_BYTES
EVENT, POST = 65_536, 800_000  # what the servers take; most of a post is its props
BOT = "@bot:example.org"


class Case(NamedTuple):
    parse: Callable[[Any], object]
    name: str
    size: int
    build: Callable[[int], Any]
    refusal: str = ""


def filled(start: Any, unit: Any, end: Any = None) -> Callable[[int], Any]:
    return lambda size: start + unit * (size // len(unit)) + (end or start[:0])


def in_chunks(data: bytes) -> list[bytes]:
    return [data[start : start + 2**16] for start in range(0, len(data), 2**16)]


def mail(raw: bytes) -> None:
    parsed = read(raw)
    topic(parsed.subject)
    is_authentic("ann@example.org", parsed.authentication_results, ["mx"])
    if parsed.unreadable:
        raise ValueError(parsed.unreadable)


def mail_quote(texts: tuple[str, list[str]]) -> None:
    unseen(*texts)
    without_known_mail(*texts)


def imap_response(data: bytes) -> None:
    name = "SEARCH" if data.startswith(b"* SEARCH") else "FETCH"
    lines = asyncio.run(response_to(name, [*in_chunks(data), b"\r\nTAG OK done\r\n"]))
    responses.uids(lines) if name == "SEARCH" else responses.fetched(lines)


def matrix(content: str) -> None:
    event = matrix_event("") | {"content": loads(content)}
    read_message(event, Room(id="!r", members={BOT: "Bot"}), BOT)


def mattermost(props: str) -> None:
    read_post(PostEvent({"message": "@bot", "props": loads(props)}), "bot", "bot")


def ndjson(chunks: list[bytes]) -> None:
    answer_of(http_agent(), chunks)


def sse(chunks: list[bytes]) -> None:
    answer_of(openai_agent(), [*chunks, b"\ndata: [DONE]\n"])


def answer_for_chat(text: str) -> None:
    """The work before each message: the whole is split, and one part rendered."""
    to_html(split(without_channel_pings(text), max_characters=16_000, max_bytes=16_000)[0])


def answer_for_mail(text: str) -> None:
    to_html(text)


def configuration(text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "threadwise.toml")).write_text(text)
        file.load_config(path, agent=print)


def queue(count: int) -> None:
    async def flood() -> None:
        store, rules = MemoryStore(), MatrixRules(MatrixPolicy(allow="*"), BOT)
        room = Room(id="!r", members={BOT: "", "@ann:example.org": ""})
        events = [RoomEvent(matrix_event("hi", id=f"${n}"), room) for n in range(count)]
        await store.open()
        await store.take_seat("matrix")
        await store.ingest("matrix", BOT, [partial(rules.route, e, now=0) for e in events], {})
        for job in (await store.claim(["matrix"], 2)).jobs:
            if job.answer:
                raise ValueError(job.answer.closing)

    asyncio.run(flood())


def nested_parts(depth: int, body: bytes = b"") -> bytes:
    level = b"Content-Type: multipart/mixed; boundary=%d_\n\n--%d_\n"
    return b"".join(level % (n, n) for n in range(depth)) + b"\n" + body


# fmt: off
def mail_cases() -> Iterator[Case]:
    for name, units in {
        b"To": [b"a@b.c,", b"(", b'"', b"<", b"\\", b"a.", b"=?a?q?b?= "],
        b"References": [b"<a@b>", b"<"],
        b"Authentication-Results": [b"dkim=pass;", b"(", b'a"'],
    }.items():
        for unit in units:  # in several headers, since only the start of each is read
            line = filled(name + b": ", unit, b"\n")(99_000)
            yield Case(mail, f"{name.decode()}: {unit!r}", HEADERS, filled(b"", line))
    for unit in (b"Re: ", b"[a] ", b"=?", b"=?a?q?", b"=?a?q?b?==?b?b?QQ?=", b"\xff", b"\n "):
        yield Case(mail, f"Subject: {unit!r}", HEADERS, filled(b"Subject: ", unit))
    yield Case(mail, "many headers", HEADERS, filled(b"", b"To:a\n"))
    yield Case(mail, "parameters", HEADERS, filled(b"", filled(b"Content-Type: a/b; name=", b" a", b"\n")(9_000)))
    for unit in (b"a", b"\n", b" ", b">", b"> a\n", b"a:\n", b"--\n", b"-", b"From: a@b\n", b"```\n", b"a:\n\n", b"Sent from my iPhone\n",
                 b"On 3 May 2024 at 10:00, Ann <a@b.c> wrote:\n> a\n", b"On 3 May 2024 at 10:00, Ann <a@b.c> wrote:\n" + b"a:\n" * 98 + b">\n", b"\xff",
                 b"| a\n", b"| ", b"---- a ----\n", b"----a----b:", b"a: 2024 10:00 @\n", b"a@b", b"a   On 1 <a@b>:\n", b"<a\n>:\n", b"> (http://\na\n"):
        yield Case(mail, f"text {unit[:60]!r}", 200_000, filled(b"References: <a@b>\n\n", unit, b"x"))
    for unit in (b"<", b"<a ", b"<a b='", b"<!--", b"<style>", b"<blockquote>a", b"<ol><li>", b"&", b"&#1", b"<td>a", b"<pre>\n", b"<a href=http://a>a</a>"):
        yield Case(mail, f"HTML {unit!r}", 1_000_000, filled(b"Content-Type: text/html\n\n", unit))
    for encoding, unit in ((b"8bit", b"\xff"), (b"base64", b"QUJD" * 19 + b"\n"), (b"base64", b"Q="), (b"quoted-printable", b"="), (b"x-uuencode", b"M" * 40 + b"\n")):
        head = b"Content-Transfer-Encoding: %b\n\nbegin 644 a\n" % encoding
        yield Case(mail, f"{encoding.decode()} {unit[:4]!r}", MAIL, filled(head, unit))
    yield Case(mail, "embedded pictures", MAIL, filled(b"Content-Type: text/html\n\n", b";base64," + b"A" * 999 + b" "))
    yield Case(mail, "deepest parts", MAIL, lambda n: nested_parts(mime.MAX_DEPTH, b"\n-" * (n // 2)))
    yield Case(mail, "mails in mails", MAIL, filled(b"Content-Type: message/rfc822; name=a\n\n" * mime.MAX_DEPTH + b"\n", b"a"))
    yield Case(mail, "encoded mails in mails", MAIL, filled(b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n" * 10 + b"\n", b"a"))
    yield Case(mail, "most parts", MAIL, lambda n: nested_parts(1) + (b"\n--0_\nContent-Type: a/b\n\n" + encodebytes(bytes(n // 1400))) * 999)
    yield Case(mail, "too deep", mime.MAX_DEPTH + 1, nested_parts, "nested more than")
    yield Case(mail, "too many parts", mime.MAX_PARTS, lambda n: nested_parts(1) + b"\n--0_\n" * n, "1,000 parts")
    yield Case(mail, "too many headers", mime.MAX_HEADER_BYTES, filled(b"a:\n", b"To:a\n"), "bytes of headers")
    yield Case(mail, "too many boundaries", mime.MAX_BOUNDARY_LINES, lambda n: nested_parts(1) + b"\n--0_x" * n, "boundary lines")
    for unit in ("-", "_", " ", "\n ", "-- \n", "aab\n\n"):
        yield Case(mail_quote, f"{unit!r} after a long history", 20_000, lambda n, unit=unit: (filled("", unit, "x")(n), ["a" * n * 10] * 100))
    for unit in ("a\n", "a\n\n", "a a a a a a a a\n\n", "a <a@b>:\na\n", "a:\n", "> a\n>> a\n"):
        yield Case(mail_quote, f"{unit!r} after the same", 200_000, lambda n, unit=unit: (filled("x\n<a@b>:\n", unit, "x")(n), [filled("", unit)(n // 2)]))


def imap_cases() -> Iterator[Case]:
    yield Case(imap_response, "a mail", MAIL, lambda n: b"* 1 FETCH (UID 1 BODY[] {%d}\r\n%b)" % (n, b"\r\n" * (n // 2)))
    yield Case(imap_response, "UIDs", IMAP_LINE - 9, lambda n: b"* SEARCH" + b"".join(b" %d" % (10**6 + uid) for uid in range(n // 8)))
    for unit in (b"(", b"{1", b'INTERNALDATE "1-a-1 ', b"UID "):
        yield Case(imap_response, f"a line of {unit!r}", IMAP_LINE - 99, filled(b"* 1 FETCH (UID 1 RFC822.SIZE 1 ", unit, b")"))
    yield Case(imap_response, "100,000 changes of flags", 2_500_000, filled(b"", b"* 1 FETCH (FLAGS (\\Seen))\r\n", b"* OK"))
    yield Case(imap_response, "too long a line", IMAP_LINE + 1, filled(b"* ", b"a"), "too long")


def chat_cases() -> Iterator[Case]:
    for unit in ("@", "@a", "@a:b.", " ", "> <@", "\n>", "<a ", '<a href="matrix:u/', '<a href="matrix:u/bot:example.org">' + " " * 499 + "x"):
        def content(n: int, unit: str = unit) -> str:
            text = filled("", unit)(n // 2)
            reply = {"m.in_reply_to": {"event_id": "$a"}}
            return json.dumps({"body": f"{' ' * (n // 4)}{text} {BOT}", "formatted_body": text, "m.relates_to": reply})
        yield Case(matrix, repr(unit[:40]), EVENT, content)
    for unit in ("@", "@a.", "`", "` ``", "```\n", " ", "\n", "> ", "&#0", "- @a\n"):
        yield Case(mattermost, repr(unit), POST, lambda n, unit=unit: json.dumps({"attachments": [{"text": filled("", unit)(n)}]}))
    for parse, size in ((matrix, EVENT), (mattermost, POST)):
        yield Case(parse, "nesting", size, lambda n: '{"attachments": [{"fields": [{"value": %s}]}]}' % ("[" * (n // 2) + "]" * (n // 2)))
        yield Case(parse, "a long number", size, filled('{"a": ', "9", "}"))
    yield Case(queue, "a full session", MAX_WAITING, int)
    yield Case(queue, "one more", MAX_WAITING + 1, int, "Too many")


def agent_cases() -> Iterator[Case]:
    def stream(*parts: bytes) -> Callable[[int], list[bytes]]:
        return lambda n: in_chunks(filled(*parts)(n))

    def lines(line: bytes) -> Callable[[int], list[bytes]]:
        return lambda n: in_chunks(line * n)

    file = (b'{"type": "file", "name": "a", "data": "', b"QUJD", b'"}\n')
    yield Case(ndjson, "the largest file", answer.MAX_FILE_BYTES // 3 * 4, stream(*file))
    yield Case(ndjson, "a file in lines", answer.MAX_FILE_BYTES // 3 * 4, stream(file[0], b"QUJD\\n", file[2]))
    yield Case(ndjson, "the longest text, in tokens", answer.MAX_CHARACTERS // 4, lines(b'{"type": "text", "text": "word"}\n'))
    yield Case(sse, "the longest text, in tokens", answer.MAX_CHARACTERS // 4, lines(b'data: {"choices": [{"delta": {"content": "word"}}]}\n\n'))
    yield Case(ndjson, "notices without end", 10**6, lines(b'{"type": "notice", "text": "a"}\n'), "without adding")
    yield Case(sse, "too long a thought", MAX_THOUGHT_CHARACTERS // 4 + 1, lines(b'data: {"choices": [{"delta": {"reasoning": "word"}}]}\n\n'), "thoughts")
    yield Case(ndjson, "too large a file", answer.MAX_FILE_BYTES // 3 * 4 + 4, stream(*file), "100 MiB")
    yield Case(ndjson, "too many files", answer.MAX_FILES + 1, lines(b"".join(file)), "100 files")
    yield Case(ndjson, "too long a text", answer.MAX_CHARACTERS + 1, stream(b'{"type": "text", "text": "', b"a", b'"}'), "characters")
    for parse, start in ((ndjson, b""), (sse, b"data:")):
        yield Case(parse, "too long a line", MAX_LINE_BYTES + 1, stream(start, b"a"), "longer than")
        yield Case(parse, "blank lines without end", 2**26, stream(b"", b"\n"), "without adding")
        yield Case(parse, "nesting", 1_000_000, stream(start, b"["), "not a JSON object")
        yield Case(parse, "too many values", MAX_LINE_BYTES - 9, stream(start + b"[", b"[],", b"0]"), "a line of the answer")
    for parse, size in ((answer_for_chat, answer.MAX_CHARACTERS), (answer_for_mail, MAX_RENDERED_CHARACTERS)):
        for unit in ("Some *words* and `code`.\n\n", "a", "[", "[a](", "*a _b", "`a``", "> ", "- ", "- a\n", "```\n", " ```", "|a|\n|-|\n", "<", "&", "a\u0301", "@all "):
            yield Case(parse, repr(unit), size, filled("", unit, "x"))
        yield Case(parse, "a row of too many cells", size, filled("|a|\n|-|\n", "|$a`"))


def configuration_cases() -> Iterator[Case]:
    size, account = file.MAX_FILE_BYTES - 200, '[mattermost]\nurl = "https://a.invalid"\ntoken = "t"\n'
    yield Case(configuration, "a long list", size, filled(account + "allow = [", '"ann",', "]"))
    yield Case(configuration, "references", size, filled(account + 'allow = ["', "${a", '"]'), "allow")
    yield Case(configuration, "unknown keys", size, lambda n: account + "".join(f"key{k:06}=1\n" for k in range(n // 12)), "unknown key")
    yield Case(configuration, "a long key", size, filled(account, "a", "=1"), "unknown key")
    yield Case(configuration, "dotted keys", size, filled("", "a.", "a=1"), "threadwise.toml")
    yield Case(configuration, "nesting", size, filled("a=", "["), "not valid TOML")
    yield Case(configuration, "too large", file.MAX_FILE_BYTES + 1, filled("", "#"), "larger than")
# fmt: on


def timed(case: Case, size: int) -> tuple[float, str]:
    value, refusal = case.build(size), ""
    began = time.process_time()
    try:
        case.parse(value)
    except (ValueError, TransportError, AgentError) as error:
        refusal = str(error)
    return time.process_time() - began, refusal


def measure(case: Case) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    quarter, _ = timed(case, case.size // 4)
    seconds, refusal = timed(case, case.size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    growth = f"{seconds / quarter:.1f}" if seconds > 0.05 and not refusal else ""
    print(f"{seconds:6.2f} s {peak:4} MiB {growth:>6}  {label(case)}", "(refused)" * bool(refusal))
    if case.refusal not in refusal or bool(refusal) != bool(case.refusal):
        sys.exit(f"expected {case.refusal!r}, not {refusal[:200]!r}")


def label(case: Case) -> str:
    return f"{case.parse.__name__.replace('_', ' ')}: {case.name}"


def main(word: str = "") -> int:
    groups = (mail_cases, imap_cases, chat_cases, agent_cases, configuration_cases)
    cases = [case for group in groups for case in group() if word in label(case)]
    failed = 0
    print("     CPU   memory growth", flush=True)
    for case in cases:
        child = multiprocessing.get_context("fork").Process(target=measure, args=(case,))
        child.start()
        child.join()
        if child.exitcode:
            failed += 1
            print(f"FAILED with exit code {child.exitcode}: {label(case)}", flush=True)
    print(
        f"{len(cases) - failed} of {len(cases)} within {CPU_SECONDS} s and {MEMORY_BYTES >> 20} MiB"
    )
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
