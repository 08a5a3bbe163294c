"""The seconds from a bare interpreter to one routed message. Arguments: a platform, and perhaps "floor".

The floor only imports attrs and parses the message. With the platform "none", nothing is routed.
"""

import sys
import time


def matrix() -> dict:
    content = {"msgtype": "m.text", "body": "Hi", "m.mentions": {"user_ids": ["@bot:example.org"]}}
    return {
        "type": "m.room.message",
        "event_id": "$1",
        "sender": "@ann:example.org",
        "content": content,
    }


def mattermost() -> dict:
    return {"id": "p" * 26, "channel_id": "c" * 26, "user_id": "a" * 26, "message": "@bot Hi"}


def email() -> object:
    from email import message_from_string

    return message_from_string("From: ann@example.org\nTo: bot@example.org\nSubject: Hi\n\nHi")


def verdict(platform: str, message: object) -> str:
    from threadwise import domain

    if platform == "matrix":
        policy = domain.MatrixPolicy(allow="*:example.org")
        place = {"bot": "@bot:example.org", "room_id": "!ops:example.org"}
        return domain.route_matrix(message, policy, {}, **place).verdict
    if platform == "mattermost":
        policy = domain.MattermostPolicy(allow="a" * 26)
        place = {"bot": {"id": "b" * 26, "username": "bot"}, "channel_type": "O"}
        return domain.route_mattermost(message, policy, {}, **place).verdict
    policy = domain.EmailPolicy(
        address="bot@example.org", allow="@example.org", sender_authentication="off"
    )
    return domain.route_mail(message, policy, {}).verdict


def main(platform: str, floor: str = "") -> None:
    started = time.perf_counter()
    message = {"matrix": matrix, "mattermost": mattermost, "email": email, "none": dict}[platform]()
    if platform == "none":
        import threadwise.domain  # noqa: F401
    elif floor:
        import attrs  # noqa: F401
    elif (found := verdict(platform, message)) != "answer":
        sys.exit(f"the verdict was {found}")
    print("ready", time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
