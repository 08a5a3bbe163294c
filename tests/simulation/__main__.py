"""Run the simulation: python -m tests.simulation COUNT [FIRST_SEED]"""

import sys
import traceback
from multiprocessing import Pool

from tests.simulation.review.world import ReviewWorld
from tests.simulation.world import simulate


def failure(seed):
    try:
        simulate(seed)
        simulate(seed, ReviewWorld)
    except Exception:
        return f"seed {seed}\n{traceback.format_exc()}"
    return None


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2]) if sys.argv[1:] else sys.exit(__doc__)
    failed = 0
    with Pool() as pool:
        for report in filter(None, pool.imap(failure, range(first, first + count), chunksize=10)):
            failed += 1
            print(report, flush=True)
    print(f"{count - failed} passed, {failed} failed")
    sys.exit(bool(failed))
