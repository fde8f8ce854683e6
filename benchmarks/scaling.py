"""Time, memory and disk of `coseg` against the size of one group, as whole processes.

python -m benchmarks.scaling [--preset paper] [--sizes 120 1200 10000]
"""

import argparse
import tempfile

from benchmarks.common import print_table, run_kinmask
from benchmarks.folders import group_folder
from kinmask.presets import DEFAULT_PRESET
from kinmask.runs.stored import Run
from training.data import WORK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default=DEFAULT_PRESET)
    parser.add_argument("--sizes", type=int, nargs="+", default=[120, 1200])
    options = parser.parse_args()
    rows = []
    for size in [4, *options.sizes]:  # the first run compiles, and is not reported
        command = ("coseg", group_folder(size), "--preset", options.preset, "-o")
        with tempfile.TemporaryDirectory(dir=WORK) as out:
            cost, again = run_kinmask(*command, out), run_kinmask(*command, out)
            run = Run.open(out)
            helped = sum(bool(result.partners) for result in run.results())
            rows.append((size, helped, cost, again, run.store.size() / 1e6))
    first = rows[1][2].seconds
    print_table(
        ["Photos", "With partners", "s", "Times the first", "Peak MB", "Unchanged, s", "Stored MB"],
        [
            [size, helped, cost.seconds, cost.seconds / first, cost.peak_mb, again.seconds, stored]
            for size, helped, cost, again, stored in rows[1:]
        ],
    )


if __name__ == "__main__":
    main()
