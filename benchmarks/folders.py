"""Large groups for the run benchmarks, made by varying the photos of one Caltech class."""

import json
from pathlib import Path

import cv2
import numpy as np

from kinmask.photo import find_photos, load_photo
from training.data import DATA, WORK

CLASS = "caltech/train/images/rhino"


def group_folder(count: int) -> Path:
    """A folder of `count` photos, turned, zoomed and tinted enough not to be taken for bursts."""
    folder = WORK / "groups" / str(count) / Path(CLASS).name
    folder.mkdir(parents=True, exist_ok=True)
    originals = [load_photo(path).rgb for path in find_photos(DATA / CLASS)]
    for number in range(count):
        path = folder / f"{number:05}.jpg"
        if not path.exists():
            rng = np.random.default_rng(number)
            rgb = originals[number % len(originals)][:, :: rng.choice([-1, 1])]
            size = np.array(rgb.shape[1::-1])
            centre = (size * rng.uniform(0.3, 0.7, 2)).tolist()
            turn = cv2.getRotationMatrix2D(centre, rng.uniform(-25, 25), rng.uniform(0.75, 1.2))
            rgb = cv2.warpAffine(rgb, turn, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
            tinted = (rgb * rng.uniform(0.7, 1.15, 3)).clip(0, 255).astype(np.uint8)
            cv2.imwrite(str(path), tinted[..., ::-1])
    return folder


def outcome(out: Path) -> tuple[object, dict[Path, bytes]]:
    """What two runs must agree on: annotations.json, and each mask's file."""
    masks = {path.relative_to(out): path.read_bytes() for path in out.glob("masks/**/*.*")}
    return json.loads((out / "annotations.json").read_text()), masks
