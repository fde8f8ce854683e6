import pytest

import kinmask
from kinmask.presets import Settings
from tests.review.scenes import fill
from tests.runs import fakes


@pytest.fixture(autouse=True)
def fake_cosegmentation(monkeypatch):
    """The proposals and the click are the real ones."""
    monkeypatch.setattr(Settings, "coseg_method", lambda self: fakes.METHOD)


@pytest.fixture
def photos(tmp_path):
    fill(tmp_path / "photos", 5)
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def cosegment(photos, out):
    """Run, or run again, and open the results."""

    def run(folder=photos, **options):
        kinmask.cosegment(folder, out=out, preset="paper", jobs=1, **options)
        return kinmask.Review(out, jobs=1)

    return run


@pytest.fixture
def review(cosegment):
    return cosegment()
