"""An agent that keeps state, sets timers and asks, as each message tells it to."""

from tests.support.waiting import eventually
from threadwise import Later, Question, State

DAY = 86_400


class Asker:
    def __init__(self, **question):
        self.question, self.turns, self.fails_to_act = question, [], False

    @property
    def choices(self):
        return [turn.choice.option for turn in self.turns if turn.choice]

    async def __call__(self, turn):
        self.turns.append(turn)
        verb, _, rest = turn.message.text.partition(" ")
        if turn.choice and self.fails_to_act:
            raise RuntimeError("the tool broke")
        if turn.trigger != "message":
            yield f"{turn.trigger} done"
        elif verb == "ask":
            yield State({"about": rest})
            yield Question(f"{rest}?", **{"data": rest} | self.question)
        elif verb in ("later", "soon"):
            yield Later(DAY if verb == "later" else 0, rest)
            yield "noted"
        else:
            yield "heard"


async def has_shown(bot, channel, ending):
    """The bot's post that ends so."""

    async def probe():
        return next((p for p in await bot.posts(channel) if p["message"].endswith(ending)), None)

    return await eventually(probe, 30)
