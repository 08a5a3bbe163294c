"""Earlier mail leaves the new text, by its shape or by being known, and takes no word with it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.email.test_body import HEADERS, WROTE, read
from tests.support.running import serving
from threadwise.app.cli import main
from threadwise.domain.conversation.history import merge_context
from threadwise.domain.conversation.quotes import unseen, without_known_mail
from threadwise.domain.conversation.turn import Context, HistoryEntry

OLD = "The hall is free on both days."
YAHOO = "On Monday, March 2, 2026 at 10:15:07 AM GMT+1, Bot <bot@example.org> wrote:"
SAMSUNG = "-------- {} --------{}: Bot <bot@example.org> {}: 02/03/26  10:15  (GMT+01:00) {}: Ann {}: Re: Plan "
UNLISTED = "Bot <bot@example.org> былай деп жазды:"
QUESTIONS = "Which day?\n\nMonday\n\nFriday\n\nIs there no lunch? I have not heard.\n\nThanks"


@pytest.mark.parametrize(
    "below",
    [
        f"    {YAHOO}  \n \n {OLD}",
        f"   {YAHOO}  {OLD}",
        f"--- {WROTE}\n> {OLD}",
        f"    Am Montag, 2. März 2026 um 10:15:07 MEZ hat Bot <b@x.org> Folgendes geschrieben:\n{OLD}",
        "Sent from my Galaxy\n"
        + SAMSUNG.format("Original message", "From", "Date", "To", "Subject")
        + OLD,
        SAMSUNG.format("Izvorna poruka", "Šalje", "Datum", "Prima", "Naslov") + OLD,
        "\n---- 回复的原邮件 ----\n| 发件人 | Bot<b@x.org> |\n| 发送日期 | 2026年03月02日 10:15 |\n"
        f"| 收件人 | Ann |\n| 主题 | Re: 会场 |\n{OLD}",
        f"\n---- Replied Message ----\nFrom | Bot<b@x.org>\nDate | 03/02/2026 10:15\nTo | Ann\n{OLD}",
        f"\nŠalje: Bot <b@x.org>\nPoslano: 2. ožujka 2026. 10:15\nPrima: Ann\nPredmet: Sala\n\n{OLD}",
        f"\nप्रेषक: Bot\nभेजा गया: 2 मार्च 2026 10:15\nप्रति: Ann\nविषय: RE: Hall\n\n{OLD}",
        f"\nOn Tue, 4 Mar 2025 at 09:15, Bot <bot@exam\nple.com> wrote:\n{OLD}",
        f"\nOn Tue, 4 Mar 2025 at 09:15, Bot <bot@example.com\n>\nwrote:\n{OLD}",
        f"\n2025-03-04 9:15 GMT+01:00 Bot <\nbot@example.com>:\n{OLD}",
        f"\n04.03.2025, 09:15, Bot <bot@example.com> mengirim:\n{OLD}",
        f"\n\n2025/3/4 Bot <bot@example.com>\n\n{OLD}",
        f"\n\nBot <bot@example.com> wrote:\n{OLD}",
        f"\nMar 4, 2025, 09:15 by bot@example.com:\n{OLD}",
        f"\n>>> Bot <bot@example.com> 03/04/25 9:15 AM >>>\n{OLD}",
        f"\n-----Original Message----- {HEADERS}\n\n{OLD}",
        f"\nIn data 4 marzo 2025 09:15:31 Bot <bot@example.com> ha scritto:\n{OLD}",
        f"\nMessage du : 04/03/2025 09:15\nDe : Bot <b@x.org>\nA : a@x.org\nSujet : Plan\n\n{OLD}",
        f"\n{' '.join(HEADERS.splitlines())}\n{OLD}",
        f"\n*-------- Original Message --------*\n{OLD}",
        f"\n------------------&nbsp;原始邮件&nbsp;------------------\n{OLD}",
        f"\n2025/3/4 Bot <bot@example.com>\n\n| Hello\n|\n| {OLD}",
        f"\nOn Monday, bot wrote:\n  > {OLD}",
        f"\n{WROTE}\n> See (https://example.org/a\n_b)\n> {OLD}",
        *(
            SAMSUNG.format("원본 이메일", "발신", "날짜", "수신", "제목").replace("02/03/26", day)
            + OLD
            for day in ("26/3/2", "2. 03. 26")
        ),
        f"\nEnvoyé depuis mon appareil Galaxy\n{HEADERS}\n\n{OLD}",
        f"\nVon meinem/meiner Galaxy gesendet\n{HEADERS}\n\n{OLD}",
        f"\nYahoo Mail: Search, Organize, Conquer\n  {YAHOO}   {OLD}",
        f"    En lunes, 2 de marzo de 2026, 10:15:07 CET, Bot <b@x.org> escribió:  \n {OLD}",
        f"\n\nAr Maw, 4 Maw 2025 am 09:15 Bot <b@x.org> ysgrifennodd:\n{OLD}",
        f"\nV V tor., 4. mar. 2025 ob 09:15 je oseba Bot <b@x.org> napisala:\n{OLD}",
        "\nNuo: Bot <b@x.org>\nIšsiųsta: 2025 m. kovo 4 d. 09:15\nKam: Ann <a@x.org>; Bo\n"
        f"<bo@x.org>; Cy\n<c@x.org>; Di\n<d@x.org>\nTema: Plan\n\n{OLD}",
        f"\n\n| {WROTE}\n| {OLD}",
        "\n\n" + "\n".join(f"| {line}" for line in [*HEADERS.splitlines(), "", OLD]),
    ],
)
def test_it_goes_by_its_shape_and_stays_as_context(below):
    body = read(f"Friday then.{below}")
    assert body.text == "Friday then."
    assert OLD in unseen(body.quoted, [])
    assert (
        unseen(body.quoted, [f"Hello\n\n{OLD}", f"See https://example.org/a_b\n{OLD}", OLD]) == ""
    )


@pytest.mark.parametrize(
    "title",
    [
        "- - - Original Message - - -",
        "<<< Original Message >>>",
        "##### Original Message #####",
        "──────── Original Message ────────",
        "[Original Message]",
        "--- Original Message",
        "----Original Message Follows----",
        "------ Izvorna poruka ------\nOd Bot <b@x.org>\nZa Ann\nDatum 04/03/2025 09:15\nPredmet Plan",
        "---- 回复的原邮件 ----\n发件人\nBot<b@x.org>\n日期\n2025年03月04日 09:15\n主题\nRe: Plan",
        "---- Replied Message ----\n\nFrom\nBot<b@x.org>\nDate | 03/04/2025 09:15\nSubject | Plan",
        "---- Izvirno ----\nZadeva: Plan\nDatum: 4 Mar 2025 09:15\nOd: Bot <b@x.org>\nZa: Ann",
    ],
)
def test_a_title_begins_an_earlier_mail_however_it_is_drawn(title):
    body = read(f"Yes.\n\n{title}\n{OLD}")
    assert (body.text, body.quoted) == ("Yes.", f"{title}\n{OLD}")


def test_headers_with_only_names_are_told_from_a_form_by_the_subject():
    text = f"Yes.\nSaatja: Bot\nSaadetud: 2. märts 2026 10:15\nAdressaat: Ann\nTeema: Plan\n\n{OLD}"
    assert (read(text).text, read(text, subject="Re: Other").text) == ("Yes.", text)


def test_a_clients_class_sets_a_short_attribution_apart():
    html = f'Yes.<div class="yahoo_quoted">On 4 Mar 2025, Bot wrote:<div>{OLD}</div></div>'
    assert read(html, kind="text/html").text == "Yes."


def test_inline_pgp_is_read_as_the_text_that_it_signs():
    body = read(
        f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n- - Friday\n\n{WROTE}\n> {OLD}\n"
        "-----BEGIN PGP SIGNATURE-----\nVersion: 2\n\niHUE\n=AAAA\n-----END PGP SIGNATURE-----\n"
    )
    assert (body.text, body.quoted, body.signature) == ("- Friday", f"{WROTE}\n{OLD}", "")


@pytest.mark.parametrize("quote", ["", f"{WROTE}\n> {OLD}\n"])
@pytest.mark.parametrize(
    "footer",
    [
        "_______________\nplans mailing list\nplans@x.org\nhttps://x.org/mailman/listinfo/plans",
        "_______________\nPlans mailing list -- plans@x.org\nWrite to plans-leave@x.org",
        "To unsubscribe from this group and stop receiving emails from it, send an email to\na+unsubscribe@x.org.",
        "--\nYou get this as a member.\nTo unsubscribe from this group, write to a+unsubscribe@x.org.",
        "-\nTo unsubscribe from this list, write to\nmajordomo@x.org",
        "----------\nPlans: general\nDelivery options: https://x.org/groups/plans/subscription",
        "-=-=-=-=-=-=-=-\nView this online: https://x.org/1\nUnsubscribe: https://x.org/u\n-=-=-=-=-",
    ],
)
def test_a_lists_footer_is_context(quote, footer):
    body = read(f"Friday then.\n\n{quote}{footer}")
    assert body.text == "Friday then."
    assert footer.split("\n")[1] in body.signature


@pytest.mark.parametrize(
    "text",
    [
        "Book it.\n\nName: Carl\nWhen: 2 March 2026 10:15\nEmail: carl@x.org\nRoom: A\n\nThanks",
        "Hi.\nOn 3 May 2026 at 10:00 invite Bob <bob@x.org> to this:\nthe kickoff",
        "Hi.\n\nOn 3 May 2026 at 10:00 send this to bob@x.org:\nthe kickoff is off",
        "Hi.\n\nOn 4 March 2025 I wrote to bob@example.org about this:\nthe roof leaks",
        "Hi.\n\nOn 4 March 2025 at 09:15 the server wrote:\ndisk full",
        "These came.\n\n2026-03-02 Bo <bo@x.org>\n2026-03-03 Cy <cy@x.org>\n\nThanks",
        f"Hi.\n\n{WROTE}\n\nBot> When?\n\nFriday.",
        f"Hi.\n\n{WROTE}\n\n| When?\n\nFriday.",
        "Who came:\n2026-03-02 Bo <bo@x.org>\n2026-03-03 Cy <cy@x.org>",
        "Is it right?\nBo wrote:\n| a | b |\n| 1 | 2 |",
        "See the log\n\n| started\n| stopped",
        f"Hi\n{WROTE}\n> {'Tell me whether you want lunch on the day.' * 2}\nno\n> Thanks\nBye",
        "Translate it.\n\nOriginal message:\nHola",
        "Translate it.\n\n## Original message\nHola",
        "Translate it.\n\n**Original message:**\nHola",
        'Name it.\n\n"Original message"\nor so',
        "Book it.\n\n--- Guests ---\nBo <bo@x.org>\n3 May 2026 10:00\nBring the plan",
        "Book it.\n\n--- Guests ---\nBo <bo@x.org>\nCan he come on 3 May 2026 at 10:00?\nPlan",
        "Hi.\n\nSo do it, 3 May 2026 10:00 and ask Bo <bo@x.org> this:\nwho pays",
        "Hi.\n\nYahoo Mail: slow, broken, useless",
        "Hi\n-\nPay at https://x.org/my/subscription",
        'Rename these.\n\n- "Original message",\n- "Reply"',
        'It fails.\n\nprint\n("original message");\nWhy?',
        "Book it.\n\n--- Guests ---\nBo <bo@x.org>\n3 May 2026 10:00\nand bring\nthe plan",
        "Book it.\n\n--- Guests ---\nBo <bo@x.org>\n3 May 2026 10:00\nHe pays.\n\nPlan\nLunch",
        "Hi.\n\nSo Cy, on 3 May 2026 at 10:00 Bo <bo@x.org> wrote:\nno lunch\n\nIs that so?",
        "Tell Bo.\n\nTo unsubscribe, he must write to a+unsubscribe@x.org.",
        "Translate this:\n\nTo unsubscribe from this group, send an email to a+unsubscribe@x.org.",
        "Hi\n-----\nI want to unsubscribe bo@x.org\nand Cy too.",
        "Check it\n-----BEGIN PGP SIGNED MESSAGE-----\n\nHi\n-----BEGIN PGP SIGNATURE-----\nAA",
    ],
)
def test_a_persons_lines_of_a_like_shape_stay(text):
    assert read(text).text == text


@pytest.mark.parametrize(
    "answer", ["Friday", "no", "No.", "Use Monday:", "👍", "-- no --", "Thanks"]
)
@pytest.mark.parametrize("joint", [" ", "\n", "\n\n"])
@pytest.mark.parametrize("question", ["Which day?", "I have not heard."])
def test_a_short_answer_typed_into_a_quote_is_news_with_its_question(answer, joint, question):
    typed = question + joint + answer
    news = unseen(f"{WROTE}\n{QUESTIONS.replace(question, typed)}", [answer, QUESTIONS, answer])
    assert typed in news or (answer == "Thanks" and news.count(answer) == 2)


def test_a_quote_cut_down_to_the_chosen_option_is_news():
    assert unseen(f"{WROTE}\nFriday", [QUESTIONS]).endswith("Friday")


words = st.sampled_from(["no", "Friday", "not", "day?", "是"])
paragraphs = st.lists(
    st.lists(words, min_size=1, max_size=10).map(" ".join), min_size=1, max_size=5
)


@given(paragraphs, words, st.data())
def test_no_word_added_to_a_known_mail_goes_unnoticed(asked, answer, data):
    at = data.draw(st.integers(1, len(asked)))
    known = "\n\n".join(asked)
    assert unseen(f"{HEADERS}\n\n{known}", [answer, known]) == ""
    typed = "\n\n".join([HEADERS, *asked[:at], answer, *asked[at:]])
    assert answer in unseen(typed, [answer, known])


def test_a_known_signature_is_no_news():
    signature = Context(kind="quote", id="<1@x>", text="Ann Lee")
    history = [HistoryEntry(role="user", text=OLD, context=(signature,))]
    quote = Context(kind="quote", text=f"{WROTE}\n{OLD}\n\n--\nAnn Lee")
    assert merge_context([quote], history=history, message_id="m") == ()


@pytest.mark.parametrize(
    "introduction", [UNLISTED, "Кімнен: Bot\nКімге: Ann\nЖіберілді: 2 наурыз 2026 10:15"]
)
def test_a_known_mail_goes_from_under_an_introduction_in_any_language(introduction):
    text = f"Friday.\n{introduction}\nThe hall is\nfree on both days."
    assert without_known_mail(text, [f"**{OLD}**"]) == ("Friday.", introduction)


@pytest.mark.parametrize(
    "text",
    [
        f"Translate this:\n{OLD}",
        f"Send this to Bo.\n\n> {OLD}",
        f"{UNLISTED}\n{OLD}",
        f"Hi\n{UNLISTED}\n{OLD}\n\nno",
        f"Hi\n{UNLISTED}\n{OLD} no",
    ],
)
def test_a_known_mail_stays_if_it_is_pasted_or_answered(text):
    assert without_known_mail(text, ["no", OLD]) == (text, "")


async def test_the_gateway_and_explain_cut_the_same_known_mail(office, tmp_path, capsys):
    turns, reply = [], f"Friday.\n\n{UNLISTED}\n{OLD}"

    async def agent(turn):
        turns.append(turn)
        return OLD

    async with serving(agent, office.account(), store=tmp_path):
        await office.ask(reply, answering=await office.ask("When?"))
    told = (turns[1].message.text, [line.text for line in turns[1].context])
    assert told == ("Friday.", [UNLISTED])

    (saved := tmp_path / "saved").mkdir()
    for n, (who, text) in enumerate([("ann", "When?"), ("bot", OLD), ("ann", reply)]):
        head = f"From: {who}@threadwise.invalid\nTo: bot@threadwise.invalid\nMessage-ID: <{n}@x>\n"
        head += f"Date: {n + 1} Jan 2026 10:00 +0000\n" + "References: <0@x>\n" * bool(n)
        (saved / f"{n}.eml").write_text(f"{head}\n{text}", "utf-8")
    capsys.readouterr()
    assert main(["explain", "--json", str(saved)]) == 0
    row = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (row["text"], [line["text"] for line in row["context"]]) == told


NOTES_HEADERS = (
    "From:\tBot <b@x.org>\nTo:\tAnn/Org@Org\nDate:\t03/03/2025 09:00 AM\nSubject:\tRe: Plan"
)


@pytest.mark.parametrize(
    "heading",
    [
        "Bot <mailto:b@x.org>\nMarch 3, 2025 at 9:00 AM",
        "Bot <mailto:b@x.org>\n3. März 2025 um 09:00",
        "Bot <b@x.org> \n03/03/2025 09:00 AM\n\nTo\nAnn/Org@Org\ncc\n\nSubject\nRe: Plan\n",
        "Bot/Org@Org\nGesendet von: b@x.org\n\n03.03.2025 09:00\n\nAn\nAnn\nKopie\n\nThema\nPlan\n",
        f"Bot ---03/03/2025 09:00:00 AM---The hall is\nfree on\n\n{NOTES_HEADERS}\n",
        f"Inactive hide details for Bot ---03-03-2025 09:00:00---The hall\n\n{NOTES_HEADERS}\n",
    ],
)
def test_the_headings_of_notes_and_postbox_begin_an_earlier_mail(heading):
    body = read(f"Yes.\n\n{heading}\n{OLD}")
    assert (body.text, OLD in body.quoted) == ("Yes.", True)


@pytest.mark.parametrize(
    "text",
    [
        "Invite:\n\nBo <bo@x.org>\nMarch 3, 2025 at 9:00 AM\nRoom 4",
        "Invite him.\n\nbo@x.org <mailto:bo@x.org>\nMarch 3, 2025 at 9:00 AM\nRoom 4",
        "Ask him.\n\nBo <mailto:bo@x.org>\nHe is free on March 3, 2025 at 9:00 or a bit later\nOk?",
        "See the log.\n\ndb ---03/03/2025 09:00:00---disk full\n\nWhy?",
    ],
)
def test_a_person_s_lines_that_look_like_them_stay(text):
    assert read(text).text == text


def test_invisible_characters_hide_no_device_s_line():
    assert read("Yes.\n\n\u2063Get BlueMail for Android \u200b").text == "Yes."
