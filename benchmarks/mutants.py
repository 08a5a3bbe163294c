"""Mutation testing of domain/ with mutmut: python benchmarks/mutants.py [FILE ...] [--sample N]

It works on a temporary copy, with one process at low priority, and runs only the tests that need no
server. A mutant is killed if a test fails or hangs. One that no test reaches has survived.

mutmut changes the bodies of functions and methods, those of attrs classes included. It leaves alone
what runs on import: constants, compiled patterns, tables and the defaults of fields. It also skips
the arguments of `len` and `isinstance`, and the literal text of f-strings.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = Path("src/threadwise")
TESTS = [
    "tests/domain",
    "tests/gateway",
    "tests/email/test_automatic.py",
    "tests/email/test_body.py",
    "tests/email/test_decoding.py",
    # The mutated copy imports mutmut, so this one would fail whatever the mutant.
    "--deselect=tests/domain/test_library.py::test_the_domain_needs_no_package_but_attrs",
]
SETTINGS = f"""
[tool.mutmut]
source_paths = ["src"]
only_mutate = ["src/threadwise/domain/*"]
also_copy = ["docs", "README.md"]
pytest_add_cli_args_test_selection = {json.dumps(TESTS)}
pytest_add_cli_args = ["--assert=plain", "--tb=no", "-p", "no:cacheprovider", "-p", "no:xdist"]
timeout_multiplier = 5.0
timeout_constant = 3.0
track_dependencies = false
use_git_change_detection = false
"""
# Few examples, and no search for a smaller one: that a test fails is all that counts here.
HYPOTHESIS = """
settings.register_profile("mutants", settings(), max_examples=20, phases=["explicit", "generate"])
settings.load_profile("mutants")
"""
PROPERTY = re.compile(r"^    @property\n(    def (\w+)\(.*\n(?:\n*        .*\n)+)", re.MULTILINE)
KILLED = ("killed", "timeout")


def copy_project(folder: Path) -> None:
    """A plain package, with folders in place of the links."""
    for name in ("src", "tests", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "README.md", folder)
    (folder / "pyproject.toml").write_text((ROOT / "pyproject.toml").read_text() + SETTINGS)
    with (folder / "tests/conftest.py").open("a") as conftest:
        conftest.write(HYPOTHESIS)
    # mutmut skips decorated functions, so properties are written without the decorator.
    for path in (folder / PACKAGE / "domain").rglob("*.py"):
        path.write_text(PROPERTY.sub(r"\1\n    \2 = property(\2)\n", path.read_text()))


def outcomes() -> dict[str, tuple[Path, str]]:
    """Each mutant's file and status, from mutmut's records."""
    from mutmut.stats import status_by_exit_code

    return {
        name: (record.relative_to("mutants" / PACKAGE).with_suffix(""), status_by_exit_code[code])
        for record in sorted(("mutants" / PACKAGE).rglob("*.py.meta"))
        for name, code in json.loads(record.read_bytes())["exit_code_by_key"].items()
    }


def generate(files: list[Path]) -> list[str]:
    """The names of the mutants in those files and folders."""
    from mutmut.__main__ import copy_src_dir, create_mutants

    with redirect_stdout(None):
        copy_src_dir()
        create_mutants(1)
    return [
        name
        for name, (path, _) in outcomes().items()
        if any((ROOT / path).is_relative_to(file) for file in files)
    ]


def run(names: list[str]) -> None:
    command = [sys.executable, "-c", "from mutmut.__main__ import cli; cli()"]
    # Tests that start a Python of their own must import the copy too.
    environment = os.environ | {"PYTHONPATH": str(Path("mutants/src").resolve())}
    result = subprocess.run(
        [*command, "run", "--max-children=1", *names],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if result.returncode:
        sys.exit(f"{result.stdout[-5000:]}\nmutmut failed")


def report(names: list[str], *, survivors: bool) -> float:
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    found = outcomes()
    total, killed, statuses = Counter(), Counter(), Counter()
    for name in sorted(names):
        path, status = found[name]
        total[path] += 1
        killed[path] += status in KILLED
        statuses[status] += 1
        if survivors and status not in KILLED:
            diff = get_diff_for_mutant(name, path=PACKAGE / path).splitlines()[2:]
            print(f"{name}: {status}", *(line for line in diff if line[:1] in "+-"), sep="\n")
    for path in sorted(total):
        print(f"{path!s:<36} {killed[path]:>4}/{total[path]}")
    percent = 100 * killed.total() / total.total()
    print(f"{'overall':<36} {killed.total():>4}/{total.total()}  {percent:.1f}%")
    print(", ".join(f"{count} {status}" for status, count in statuses.most_common()))
    return percent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="files or folders in domain/")
    parser.add_argument("--sample", type=int, metavar="N", help="try only N mutants, at random")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--survivors", action="store_true", help="show what each survivor changed")
    parser.add_argument("--at-least", type=float, default=0, metavar="PERCENT", help="or else fail")
    options = parser.parse_args()
    files = [file.resolve() for file in options.files] or [ROOT / "domain"]
    for file in files:
        if not (file.exists() and file.is_relative_to(ROOT / "domain")):
            parser.error(f"{file} is not in domain/")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")

    os.nice(max(0, 15 - os.nice(0)))
    with TemporaryDirectory(prefix="mutants-") as folder, chdir(folder):
        copy_project(Path(folder))
        if not (names := generate(files)):
            sys.exit("there is nothing to mutate in those files")
        count = min(options.sample or len(names), len(names))
        print(f"Trying {count} of {len(names)} mutants", flush=True)
        names = random.Random(options.seed).sample(sorted(names), count)
        run(names)
        if report(names, survivors=options.survivors) < options.at_least:
            sys.exit(f"fewer than {options.at_least:g}% were killed")


if __name__ == "__main__":
    main()
