"""Whether a Python target is an agent, as far as that shows without calling it."""

import inspect
import re
from functools import partial
from typing import Any

from threadwise.ports.checks import Finding

_FIX = "write it as `async def agent(turn)`"
_WRAP = f"{_FIX} that calls yours, or serve yours over A2A or AG-UI and set that kind"
_AWAITABLE = re.compile("Awaitable|Coroutine|AsyncIter|AsyncGenerator|Future")


def check_function(agent: Any) -> Finding:
    name = getattr(agent, "__name__", type(agent).__name__)
    if inspect.isclass(agent) and not _is_async(agent):
        fix = f"name an instance whose __call__ is async, or {_FIX}"
        return Finding("fault", "function", f"{name} is a class, not an agent", fix)
    try:
        inspect.signature(agent).bind("turn")
    except TypeError as error:
        return Finding("fault", "function", f"{name} cannot be called with a turn: {error}", _WRAP)
    except ValueError:  # a built-in that does not tell its signature
        return Finding("fault", "function", f"{name} is not async", _FIX)
    if _is_async(agent):
        return Finding("ok", "function", f"{name} loads; it was not called")
    if not inspect.isgeneratorfunction(agent) and _may_hand_on(agent):
        detail = f"{name} is not async, so it works only if it returns something that is"
        return Finding("warning", "function", detail, _FIX)
    return Finding("fault", "function", f"{name} is not async", _FIX)


def _is_async(thing: Any) -> bool:
    if inspect.isclass(thing):
        return hasattr(thing, "__anext__") or hasattr(thing, "__await__")
    calls = (thing, type(thing).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in calls)


def _may_hand_on(agent: Any) -> bool:
    """As `lambda turn: bot.answer(turn)` does: it names, or promises, something that is async."""
    if isinstance(agent, partial):
        given = [agent.func, *agent.args, *agent.keywords.values()]
        return any(map(_is_async, given)) or _may_hand_on(agent.func)
    function = agent if inspect.isroutine(agent) else agent.__call__
    if (code := getattr(function, "__code__", None)) is None:
        return False
    if _AWAITABLE.search(str(inspect.signature(function).return_annotation)):
        return True
    inner = [each.co_flags for each in code.co_consts if inspect.iscode(each)]
    if any(flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR) for flags in inner):
        return True
    scope = inspect.getclosurevars(function)
    named = [
        *scope.nonlocals.values(),
        *scope.globals.values(),
        getattr(function, "__self__", None),
    ]
    named += [inspect.getattr_static(each, key, None) for each in named for key in code.co_names]
    return any(map(_is_async, named))
