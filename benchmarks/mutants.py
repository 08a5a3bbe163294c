"""Mutation testing of domain/ with mutmut: python benchmarks/mutants.py [FILE ...] [--sample N]

It works on a temporary copy, with one process at low priority, and runs only the domain's own
tests. A mutant is killed if a test fails or hangs. One that no test reaches has survived.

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
    "tests/email/test_automatic.py",
    "tests/email/test_decoding.py",
    # The mutated copy imports mutmut, so this one would fail whatever the mutant.
    "--deselect=tests/domain/test_library.py::test_the_domain_needs_no_package_but_attrs",
]
SETTINGS = """
[tool.mutmut]
source_paths = ["src"]
only_mutate = ["src/threadwise/domain/*"]
track_dependencies = false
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
    for name in ("src", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "pyproject.toml").write_text((ROOT / "pyproject.toml").read_text() + SETTINGS)
    with (folder / "tests/conftest.py").open("a") as conftest:
        conftest.write(HYPOTHESIS)
    # mutmut skips decorated functions, so properties are written without the decorator.
    for path in (folder / PACKAGE / "domain").rglob("*.py"):
        path.write_text(PROPERTY.sub(r"\1\n    \2 = property(\2)\n", path.read_text()))


def generate(files: list[Path]) -> dict[str, Path]:
    """The mutants in those files and folders, each with its file."""
    from mutmut.__main__ import copy_src_dir, create_mutants

    with redirect_stdout(None):
        copy_src_dir()
        create_mutants(1)
    mutants = {}
    for record in ("mutants" / PACKAGE).rglob("*.py.meta"):
        path = record.relative_to("mutants" / PACKAGE).with_suffix("")
        if any((ROOT / path).is_relative_to(file) for file in files):
            mutants |= dict.fromkeys(json.loads(record.read_bytes())["exit_code_by_key"], path)
    return mutants


def run(names: list[str]) -> dict[str, str]:
    """Each mutant's status."""
    Path("names.json").write_text(json.dumps(names))
    trials = ROOT / "benchmarks/mutant_trials.py"
    result = subprocess.run(
        [sys.executable, "-P", trials, "names.json", "results.json", *TESTS],
        env=os.environ | {"PYTHONPATH": str(Path("mutants/src").resolve())},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if result.returncode:
        sys.exit(f"{result.stdout[-5000:]}\nthe mutants could not be tried")
    return json.loads(Path("results.json").read_bytes())


def report(found: dict[str, str], paths: dict[str, Path], *, survivors: bool) -> float:
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    total, killed, statuses = Counter(), Counter(), Counter()
    for name, status in sorted(found.items()):
        path = paths[name]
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
        if not (mutants := generate(files)):
            sys.exit("there is nothing to mutate in those files")
        count = min(options.sample or len(mutants), len(mutants))
        print(f"Trying {count} of {len(mutants)} mutants", flush=True)
        found = run(random.Random(options.seed).sample(sorted(mutants), count))
        if report(found, mutants, survivors=options.survivors) < options.at_least:
            sys.exit(f"fewer than {options.at_least:g}% were killed")


if __name__ == "__main__":
    main()
