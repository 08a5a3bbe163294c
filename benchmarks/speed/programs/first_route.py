"""The seconds from importing `threadwise.domain` to one routed message. Argument: "chat" or "mail"."""

import sys
import time


def chat() -> str:
    from threadwise.domain import MatrixPolicy, route_matrix

    content = {"msgtype": "m.text", "body": "Hi", "m.mentions": {"user_ids": ["@bot:example.org"]}}
    event = {
        "type": "m.room.message",
        "event_id": "$1",
        "sender": "@ann:example.org",
        "content": content,
    }
    policy = MatrixPolicy(allow=["*:example.org"])
    return route_matrix(
        event, policy, {}, bot="@bot:example.org", room_id="!ops:example.org"
    ).verdict


def mail() -> str:
    from email import message_from_string

    from threadwise.domain import EmailPolicy, route_mail

    message = message_from_string("From: ann@example.org\nTo: bot@example.org\nSubject: Hi\n\nHi")
    policy = EmailPolicy(
        address="bot@example.org", allow=["@example.org"], sender_authentication="off"
    )
    return route_mail(message, policy, {}).verdict


if __name__ == "__main__":
    started = time.perf_counter()
    if (verdict := {"chat": chat, "mail": mail}[sys.argv[1]]()) != "answer":
        sys.exit(f"the verdict was {verdict}")
    print("ready", time.perf_counter() - started, flush=True)
