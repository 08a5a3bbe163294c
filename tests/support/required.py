import os

import pytest


def require(is_there, what):
    """Skip without a server, except in CI, where that would hide a gap."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
