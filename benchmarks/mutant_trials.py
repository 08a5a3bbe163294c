"""Trying mutants, in the folder that mutmut generated: python mutant_trials.py NAMES RESULTS TEST ...

mutmut's own runner collects the tests again for each mutant, which takes longer than running them,
and on a busy machine it takes a slow test for a hanging one. Here they are collected once, each
mutant gets a fork, and the limit is on processor time.
"""

import gc
import json
import os
import signal
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from mutmut.mutation.trampoline import set_mutant_under_test
from mutmut.state import state

BLOCKED_AFTER_SECONDS = 120


def passes(test: pytest.Item) -> bool:
    return not any(report.failed for report in runtestprotocol(test, log=False))


class Trials:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.statuses: dict[str, str] = {}
        self._seconds: dict[pytest.Item, float] = {}
        self._reaching: defaultdict[str, list[pytest.Item]] = defaultdict(list)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            pytest.exit("the tests cannot be collected", 1)
        self._survey(session.items)
        gc.freeze()
        if self._try("", self._quickest_first(session.items)) != "survived":
            pytest.exit("without any mutant, the tests fail on a second run", 1)
        for name in self.names:
            tests = self._reaching[name.rpartition("__mutmut_")[0]]
            self.statuses[name] = (
                self._try(name, self._quickest_first(tests)) if tests else "no tests"
            )
        return True

    def _survey(self, tests: list[pytest.Item]) -> None:
        """Which functions each test calls, and how long it takes."""
        set_mutant_under_test("stats")
        for test in tests:
            state()._stats.clear()
            began = time.process_time()
            if not passes(test):
                pytest.exit(f"without any mutant, {test.nodeid} fails", 1)
            self._seconds[test] = time.process_time() - began
            for function in state()._stats:
                self._reaching[function].append(test)

    def _quickest_first(self, tests: list[pytest.Item]) -> list[pytest.Item]:
        return sorted(tests, key=self._seconds.__getitem__)

    def _try(self, name: str, tests: list[pytest.Item]) -> str:
        if not (child := os.fork()):
            try:
                set_mutant_under_test(name)
                for test in tests:
                    signal.setitimer(signal.ITIMER_PROF, 2 + 10 * self._seconds[test])
                    signal.alarm(BLOCKED_AFTER_SECONDS)
                    if not passes(test):
                        os._exit(1)
                os._exit(0)
            finally:
                os._exit(2)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        statuses = {
            0: "survived",
            1: "killed",
            -signal.SIGPROF: "timeout",
            -signal.SIGALRM: "timeout",
        }
        return statuses.get(code, "unclear")


if __name__ == "__main__":
    names, results, *arguments = sys.argv[1:]
    trials = Trials(json.loads(Path(names).read_bytes()))
    options = ["-q", "--assert=plain", "--tb=no", "-p", "no:cacheprovider", "-p", "no:xdist"]
    pytest.main([*options, *arguments], plugins=[trials])
    Path(results).write_text(json.dumps(trials.statuses))
    sys.exit(len(trials.statuses) < len(trials.names))
