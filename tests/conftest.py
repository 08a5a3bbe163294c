import compileall
import sys
from pathlib import Path

from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile them again."""
    if sys.dont_write_bytecode:
        for layer in ("domain", "ports", "adapters", "app", "testing"):
            compileall.compile_dir(Path(__file__).parents[1] / layer, quiet=2)
