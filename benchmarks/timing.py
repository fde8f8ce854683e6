"""Times every command and Python call, on small and large inputs: `python -m benchmarks.timing`.

`--only` takes a pattern for the names of the rows. Some rows use the output of those before them.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from benchmarks.common import print_table
from benchmarks.timing_inputs import FOLDER, make_inputs, make_large_bank
from kinmask.presets import Preset
from training.data import DATA

CHECKOUT = Path(__file__).resolve().parents[1]
PHOTOS = {
    "thumbnail": "thumbnail.jpg",
    "photo": "photo.jpg",
    "noise": "noise.png",
    "panorama": "panorama.jpg",
    "12 MP": "12mp.jpg",
}
_SHOWN_STAGES = 4


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    call: str = ""  # the same in Python
    warm_up: str = ""  # before the call; by default the call itself


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    stages: Mapping[str, float]

    def shares(self) -> str:
        total, largest = sum(self.stages.values()), Counter(self.stages).most_common(_SHOWN_STAGES)
        return ", ".join(f"{name} {100 * seconds / total:.0f}" for name, seconds in largest)


def cases(preset: str) -> Iterator[Case]:
    flag, option = f"--preset {preset}", f"preset={preset!r}"
    for job in ("segment", "propose"):
        for name, file in PHOTOS.items():
            call = f"kinmask.{job}({file!r}, {option})"
            yield Case(f"{job} {name}", f"{job} {file} {flag} -o out/{job}-{Path(file).stem}", call)
    bank = f"{preset}-bank.npz"
    call = f"kinmask.propose('photo.jpg', bank={bank!r}, {option})"
    yield Case("propose, 10x bank", f"propose photo.jpg {flag} --bank {bank} -o out/bank", call)
    small = f"kinmask.cosegment('group2', {option})"
    for size in (2, 500):
        command = f"coseg group{size} {flag} -o out/{size}"
        yield Case(f"coseg {size}", command, f"kinmask.cosegment('group{size}', {option})", small)
    yield Case("coseg 500, unchanged", command)
    for size, pool in ((2, "group2"), (60, "set60/images")):
        call = f"kinmask.rank_partners('cow.jpg', {pool!r}, {option})"
        command = f"partners cow.jpg {pool} {flag} -o out/partners{size}"
        yield Case(f"partners {size}", command, call, call.replace(pool, "group2"))
    for size in (12, 60):
        yield Case(f"bank build {size}", f"bank build set{size} {flag} -o out/bank{size}.npz")
        yield Case(f"train partners {size}", f"train partners set{size} {flag} -o out/r{size}.npz")
    yield Case("demo", f"demo {flag} -o out/demo")
    yield Case("warmup", f"warmup {flag}")
    for name, out in (("2", "out/2"), ("12 MP", "out/segment-12mp"), ("500", "out/500")):
        opened = f"review = kinmask.Review({out!r}); name = review.left()[0]; photo = review[name]"
        click = "review.correct(name, kinmask.review.Click(photo.width / 2, photo.height / {}))"
        command = f"review {out} --no-browser"
        yield Case(f"review {name}", command, click.format(2), f"{opened}; {click.format(3)}")
        if preset == "standard":  # the rest is the same for both
            yield from (
                Case(f"export {f} {name}", f"export {out} -f {f}") for f in ("cutout", "yolo")
            )
            yield Case(f"clear {name}", f"clear {out}")
    if preset == "standard":
        for name, truth in (("12", FOLDER / "set12"), ("523", DATA.absolute() / "pascal-coseg")):
            yield Case(f"eval {name}", f"eval {truth}/masks --truth {truth} -o out/eval{name}")
        yield Case("--help", "--help")


def measure(*arguments: str, **environment: str) -> Timing:
    """For a command, the time is the whole process's; for `review`, until the gallery's list."""
    report, start = FOLDER / "report.json", time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.probe", report, *arguments],
        cwd=FOLDER,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT), "PYTHONUNBUFFERED": "1"} | environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout is not None
        if arguments[:2] == ("cli", "review"):
            urllib.request.urlopen(process.stdout.readline().split()[-1] + "api/gallery").close()
            seconds = time.perf_counter() - start
            process.terminate()
            process.communicate()
        else:
            process.communicate()
            seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    found = json.loads(report.read_text())
    return Timing(**found | ({"seconds": seconds} if arguments[0] == "cli" else {}))


def warm_rows(preset: str, only: str) -> Iterator[list[object]]:
    measure("cli", "warmup", "--preset", preset)
    for case in cases(preset):
        if re.search(only, case.name):
            command = measure("cli", *case.command.split())
            row = [case.name, command.seconds, round(command.peak_mb), command.shares()]
            call = case.call and measure("python", case.warm_up or case.call, case.call)
            yield row + ([call.seconds, round(call.peak_mb), call.shares()] if call else [""] * 3)


def first_rows(preset: str, only: str) -> Iterator[list[object]]:
    """With no compiled kernel and no assembled model, but with the weights fetched."""
    from huggingface_hub.constants import HF_HOME

    for case in cases(preset):
        chosen = case.name in ("segment 12 MP", "propose photo", "coseg 2", "warmup")
        if chosen and re.search(only, f"first {case.name}"):
            cache = FOLDER / "out" / "first" / case.name
            folders = {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": str(cache)}
            command = case.command.replace("out/", "out/first/").split()
            timing = measure("cli", *command, HF_HOME=HF_HOME, **folders)
            yield [case.name, timing.seconds, round(timing.peak_mb), timing.shares()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=get_args(Preset), action="append")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    make_inputs()
    for preset in options.preset or get_args(Preset):
        shutil.rmtree(FOLDER / "out", ignore_errors=True)
        make_large_bank(preset)
        costs = ["s", "MB", "Stages, %"]
        header = [f"`{preset}`", "Command, s", *costs[1:], "Python, s", *costs[1:]]
        print_table(header, warm_rows(preset, options.only), digits=2)
        print_table([f"`{preset}`, first run", *costs], first_rows(preset, options.only))


if __name__ == "__main__":
    main()
