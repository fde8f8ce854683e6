"""Runs that are killed and finished: are the masks the same, and how much work is lost?

python -m benchmarks.resume [--preset paper] [--photos 300] [--kills 20]
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_table, run_kinmask
from benchmarks.folders import group_folder, outcome
from kinmask.presets import DEFAULT_PRESET

KILLED_AT = 0.6


def killed_after(seconds: float, *arguments: str | Path) -> bool:
    """Run a command and kill it. False if it had ended by then."""
    command = [sys.executable, "-m", "kinmask", *map(str, arguments)]
    try:
        subprocess.run(command, timeout=seconds, check=True, stdout=subprocess.DEVNULL)
    except subprocess.TimeoutExpired:  # `run` has sent SIGKILL
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default=DEFAULT_PRESET)
    parser.add_argument("--photos", type=int, default=300)
    parser.add_argument("--kills", type=int, default=20)
    options = parser.parse_args()
    settings = ("--preset", options.preset, "-o")
    command = ("coseg", group_folder(options.photos), *settings)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_kinmask("coseg", group_folder(4), *settings, scratch / "warm")
        start_up = run_kinmask("coseg", group_folder(2), *settings, scratch / "small").seconds
        whole = run_kinmask(*command, scratch / "whole").seconds
        expected = outcome(scratch / "whole")

        if not killed_after(KILLED_AT * whole, *command, scratch / "once"):
            sys.exit("The run ended before it could be killed; use more photos.")
        rest = run_kinmask(*command, scratch / "once").seconds

        # Lives add up to about one whole run, so that the kills fall in every stage.
        rng, landed, outs = random.Random(0), 0, [scratch / "often"]
        while landed < options.kills:
            life = rng.uniform(0.5, 1) * start_up + rng.uniform(0, 2 * whole / options.kills)
            if killed_after(life, *command, outs[-1]):
                landed += 1
            else:
                outs.append(scratch / f"often-{len(outs)}")
        run_kinmask(*command, outs[-1])
        same = [
            outcome(scratch / "once") == expected,
            all(outcome(out) == expected for out in outs),
        ]
    print_table(
        [f"{options.photos} photos, {options.preset}", "Result"],
        [
            ["Unbroken run, s", whole],
            [f"Finishing after a kill at {KILLED_AT:.0%}, % of that", 100 * rest / whole],
            ["Same masks", same[0]],
            [f"Same masks after {landed} kills at random moments", same[1]],
        ],
    )
    sys.exit(not all(same))


if __name__ == "__main__":
    main()
