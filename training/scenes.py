"""The `paper` preset's view of a dataset's photos, with the contours cached under WORK."""

import numpy as np

from kinmask.files import atomic_write, file_digest
from kinmask.formats.datasets import Sample
from kinmask.photo import load_photo
from kinmask.proposals import paper
from kinmask.proposals.parts import Scene
from kinmask.regions.contours import WEIGHTS_FILE, detect_contours
from training.data import WORK


def cached_scene(sample: Sample) -> Scene:
    """Keyed on the photo and the weights: delete WORK/contours after changing their code."""
    rgb = load_photo(sample.photo).reduced(paper.WITHOUT_BANK.working_side)
    path = WORK / "contours" / file_digest(WEIGHTS_FILE)[:12] / f"{file_digest(sample.photo)}.npy"
    if not path.exists():
        with atomic_write(path) as file:
            np.save(file, detect_contours(rgb))
    return paper.look(rgb, np.load(path))
