"""pytest sets a fixture up anew for each module that imports it, even one of the session."""

from contextlib import ExitStack

import pytest

_STARTED = pytest.StashKey[dict]()


def one_for_the_run(request, build):
    """Enters `build()` the first time that a fixture of this name asks."""
    started = request.config.stash.setdefault(_STARTED, {})
    if request.fixturename not in started:
        request.session.addfinalizer((stack := ExitStack()).close)
        started[request.fixturename] = stack.enter_context(build())
    return started[request.fixturename]
