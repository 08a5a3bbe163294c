"""The promises, checked on what the platforms hold. A word of an answer is `tag.run.number/count`."""

import json
import re
from collections import Counter

from threadwise.domain.conversation.commands import FAILED

WORD = re.compile(r"(\w+)\.(\d+)\.(\d+)/(\d+)")


def check(world):
    for account in world.accounts:
        asked = {post.text.split()[0]: post for where, post in world.said if where is account}
        records = {json.loads(facts).get("id", id): (verdict, session) for id, facts, verdict, session in world.query(
            "SELECT id, facts, verdict, session FROM messages WHERE account = ? ORDER BY seq", account.name
        )}  # fmt: skip
        assert {post.id for post in asked.values()} <= records.keys(), "a message was lost"
        answers = {
            tag: [post for post in account.sent if post.text.startswith(f"{tag}.")] for tag in asked
        }
        answered_once_or_visibly_failed(world, account, asked, answers, records)
        in_order(account, asked, answers, records)
        in_the_right_place(account, asked, answers)
        if account.platform == "matrix":
            relations_follow_the_rules(account, asked, answers)
    no_stranger_is_heard(world)


def answered_once_or_visibly_failed(world, account, asked, answers, records):
    """Mail is kept by Message-ID, so a resend under another one shows as a second answer."""
    failed = {
        id_
        for (id_,) in world.query(
            "SELECT message_id FROM jobs WHERE state = 'failed' AND account = ?", account.name
        )
    }
    assert [post.text for post in account.sent].count(FAILED) == len(failed), (
        "a failure was silent or said twice"
    )
    for tag, post in asked.items():
        words = [
            WORD.fullmatch(word).groups() for answer in answers[tag] for word in answer.text.split()
        ]
        assert len(words) == len(set(words)), f"the answer to {tag} appears twice"
        if records[post.id][0] != "answer":
            assert not words, f"{tag} was answered without being admitted"
        elif post.id not in failed:
            assert words, f"{tag} was not answered"
            _, run, _, count = words[0]
            assert words == [(tag, run, str(n), count) for n in range(int(count))], (
                f"the answer to {tag} is not one whole answer"
            )


def in_order(account, asked, answers, records):
    latest, position = {}, {post.id: n for n, post in enumerate(account.sent)}
    tags = {post.id: tag for tag, post in asked.items()}
    for message_id, (_, session) in records.items():
        if places := [position[answer.id] for answer in answers.get(tags.get(message_id), [])]:
            assert min(places) > latest.get(session, -1), (
                f"{tags[message_id]} was answered out of order"
            )
            latest[session] = max(places)


def in_the_right_place(account, asked, answers):
    posts = account._server.posts
    for tag, post in asked.items():
        # On Matrix a plain reply belongs to the thread of what it replies to, once that is known.
        ancestors = [post]
        while not ancestors[-1].thread and ancestors[-1].reply_to:
            ancestors.append(posts[ancestors[-1].reply_to])
        threads = (
            {None}
            if "direct" in post.channel
            else {post.thread or post.id, ancestors[-1].thread or post.id}
        )
        for answer in answers[tag]:
            assert answer.channel == post.channel, f"the answer to {tag} is in another channel"
            assert answer.thread in threads, f"the answer to {tag} is in another thread"
            if account.platform == "email":
                assert (answer.to, answer.cc, answer.reply_to) == (
                    (post.sender,),
                    post.cc,
                    post.id,
                ), f"the answer to {tag} is misaddressed"


def relations_follow_the_rules(account, asked, answers):
    posts = list(account._server.posts.values())
    quotes = Counter(post.reply_to for post in posts if post.envelope and post.reply_to)
    assert set(quotes.values()) <= {1}, "a trigger was quoted twice"
    for tag, post in asked.items():
        assert {answer.reply_to for answer in answers[tag][:1]} <= {post.id, None}, (
            "the wrong message was quoted"
        )
        assert not any(answer.reply_to for answer in answers[tag][1:]), (
            "a later chunk is a genuine reply"
        )
    for number, post in enumerate(posts):
        if post.envelope and post.thread:
            target = post.envelope["relates_to"]["m.in_reply_to"]["event_id"]
            assert target in [
                other.id
                for other in posts[:number]
                if other.channel == post.channel and not other.is_notice
            ], "a fallback points at nothing"
            assert post.reply_to != post.thread, "the root was quoted"
        assert not (post.is_notice and post.reply_to), "a notice is a genuine reply"


def no_stranger_is_heard(world):
    stored = [
        world.query(f"SELECT * FROM {table}")
        for table in ("history", "observed", "jobs", "messages", "memory")
    ]
    assert not re.search(r"eve\d+ hello", repr([world.turns, stored])), "a stranger's words got in"
