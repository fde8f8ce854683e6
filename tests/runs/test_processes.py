"""Real processes: start-up, kills, and a Dask cluster on loopback."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from kinmask.errors import KinmaskError
from kinmask.runs import workers
from kinmask.runs.inputs import listed
from kinmask.runs.job import Job
from kinmask.runs.publish import Exports, run_to_folder
from kinmask.runs.workers import RunOptions
from tests.runs.fakes import FakeSettings, fill, visible_files


@pytest.fixture
def slow_fakes(monkeypatch):
    """New processes can import the fake method, and it takes long enough to be interrupted."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("FAKE_PAUSE", "0.03")


@contextmanager
def process(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command) as started:
        try:
            yield started
        finally:
            started.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_import_and_help_load_nothing_heavy():
    script = """
import sys, kinmask.cli
for command in [], ["coseg"], ["bank", "build"]:
    kinmask.cli.app([*command, "--help"], standalone_mode=False)
sys.exit(sorted({"numpy", "numba", "cv2", "PIL", "onnxruntime"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--one-group" in done.stdout


@pytest.mark.usefixtures("calls", "slow_fakes")
def test_killed_and_interrupted_runs_end_like_an_unbroken_one(cli, tmp_path, out):
    fill(tmp_path / "photos", 16)
    command = ["coseg", tmp_path / "photos", "--jobs", 1, "-o"]
    for kind, stored, status in ((signal.SIGINT, "work", 130), (signal.SIGKILL, "results", -9)):
        with process("tests.runs.fakes", *command, out) as run:
            wait_until(lambda stored=stored: len([*out.glob(f".kinmask/{stored}/*.npz")]) >= 3)
            run.send_signal(kind)
            assert run.wait() == status
    assert "from stored work" in cli(*command, out).stdout
    cli(*command, tmp_path / "unbroken")
    assert visible_files(out) == visible_files(tmp_path / "unbroken")
    assert not list(out.rglob("*partial"))


@pytest.mark.usefixtures("slow_fakes")
def test_a_cluster_survives_a_killed_worker_and_says_when_none_is_left(tmp_path, monkeypatch):
    cluster = pytest.importorskip("benchmarks.cluster", reason="needs the cluster extra")
    inputs, job = listed(fill(tmp_path / "photos", 20)), Job(kind="coseg", settings=FakeSettings())

    def run(name, victim=None, address=None):
        def progress(stage, done, total):
            if victim and (stage, done) == ("Segmenting", 4):
                victim.kill()

        options = RunOptions(scheduler=address, progress=progress)
        run_to_folder(job, inputs, tmp_path / name, options, Exports())
        return visible_files(tmp_path / name)

    with cluster.loopback_cluster(tmp_path) as (address, scheduler, (first, second)):
        assert run("cluster", first, address) == run("local")
        assert first.poll() == -9

        monkeypatch.setattr(workers, "WORKER_GRACE_SECONDS", 0.1)
        with pytest.raises(KinmaskError, match="no worker is left"):
            run("orphaned", second, address)
        assert run("orphaned") == run("local")

        monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.5)
        options = RunOptions(scheduler=address, progress=lambda *_: scheduler.kill())
        for message in ("the scheduler is gone", "no Dask scheduler answers"):
            with pytest.raises(KinmaskError, match=message):
                run_to_folder(job, inputs, tmp_path / "late", options, Exports())
