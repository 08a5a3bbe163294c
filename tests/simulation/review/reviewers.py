"""What people do about a draft: send, discard and correct it, race, repeat, or nothing."""

import asyncio

REVIEWERS, BYSTANDER, STRANGER = ("bo", "rae"), "ann", "eve"
MEANINGS = {"send": "send", "Send!": "send", "1": "send", "discard": "discard", "2": "discard"}


async def review_in_chat(world, question):
    random, desk = world.random, world.desk
    for _ in range(random.choice([0, 1, 1, 1, 1, 2, 2, 3])):
        await asyncio.sleep(random.choice([0, 0.01, 1, 5, 20]))
        sender = random.choice([*REVIEWERS * 3, BYSTANDER, STRANGER])
        correction = f"correction{next(world.numbers)}"
        text = random.choice([*MEANINGS, "send", "send", correction, correction, correction])
        world.replies.append(desk.say(sender, text, thread=question))
        world.has_written(desk)


async def review_in_folder(world, draft):
    """A draft may be open in a mail program, and be sent although it was withdrawn meanwhile."""
    random, mailbox = world.random, world.mailbox
    await asyncio.sleep(random.choice([0, 1, 5, 20]))
    match random.choice(["send", "send", "change", "delete", "leave"]):
        case "send" | "change" as act:
            text = f"changed{next(world.numbers)}" if act == "change" else None
            world.by_hand[draft.id] = mailbox.send_draft(draft, text, new_id=random.random() < 0.4)
        case "delete":
            mailbox.delete_draft(draft)
    world.has_written(mailbox)
