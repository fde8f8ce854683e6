"""A Dask scheduler and two workers on loopback, one killed mid-run, against local threads.

python -m benchmarks.cluster [--preset paper] [--photos 30]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

import kinmask
from benchmarks.folders import group_folder, outcome
from kinmask.presets import DEFAULT_PRESET

Process = subprocess.Popen[bytes]


@contextmanager
def loopback_cluster(folder: Path) -> Iterator[tuple[str, Process, list[Process]]]:
    """The address, the scheduler and its two workers, as the `dask` command starts them."""
    contact = folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments: str | Path) -> Process:
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *local,
                "--scheduler-file",
                contact,
            ]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        workers = [
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
            for _ in range(2)
        ]
        while not (contact.exists() and contact.read_text().endswith("}")):
            if scheduler.poll() is not None:
                raise RuntimeError("`dask scheduler` did not start")
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, scheduler, workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default=DEFAULT_PRESET)
    parser.add_argument("--photos", type=int, default=30)
    options = parser.parse_args()
    photos = group_folder(options.photos)
    with tempfile.TemporaryDirectory() as name:
        local, remote = Path(name, "local"), Path(name, "cluster")
        kinmask.cosegment(photos, preset=options.preset, out=local)
        with loopback_cluster(Path(name)) as (address, _, workers):

            def progress(stage: str, done: int, total: int) -> None:
                if (stage, done) == ("Segmenting", total // 3):
                    workers[0].kill()

            kinmask.cosegment(
                photos, preset=options.preset, out=remote, scheduler=address, progress=progress
            )
            killed = workers[0].poll() is not None
        same = outcome(local) == outcome(remote)
    print(
        f"{options.photos} photos, {options.preset}. Worker killed: {killed}. Same masks: {same}."
    )
    sys.exit(not (killed and same))


if __name__ == "__main__":
    main()
