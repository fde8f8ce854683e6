"""The inputs of `benchmarks.timing`, made from photos that nothing was trained or tuned on."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.folders import group_folder
from benchmarks.large_photos import save_at_size
from kinmask.photo import find_photos
from kinmask.presets import Preset, Settings
from kinmask.proposals.silhouettes import Silhouettes
from training.data import DATA, WORK

FOLDER = WORK / "timing"
BANK_TIMES = 10


def make_inputs() -> None:
    """Photos, `group2`, `group500`, and the datasets `set12` and `set60`, in FOLDER."""
    if (FOLDER / "set60").exists():
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    scenes = [Image.open(path) for path in find_photos(DATA / "bsds/images/test")]
    wide = [np.asarray(scene) for scene in scenes if scene.width > scene.height]
    Image.fromarray(wide[0]).save(FOLDER / "photo.jpg", quality=92)
    Image.fromarray(wide[0]).resize((64, 43)).save(FOLDER / "thumbnail.jpg", quality=92)
    Image.fromarray(np.hstack(wide[:8])).resize((12_000, 1000)).save(FOLDER / "panorama.jpg")
    noise = np.random.default_rng(0).integers(0, 256, (750, 1000, 3), np.uint8)
    Image.fromarray(noise).save(FOLDER / "noise.png")
    save_at_size(FOLDER / "12mp.jpg", (4000, 3000))
    shutil.copytree(group_folder(500), FOLDER / "group500", dirs_exist_ok=True)
    cows = find_photos(DATA / "pascal-coseg/images/cow")
    _copy(cows[:2], FOLDER / "group2")
    shutil.copyfile(cows[0], FOLDER / "cow.jpg")
    for name, classes, count in (("set12", ["cow"], 12), ("set60", ["cow", "cat", "dog"], 20)):
        for part in ("images", "masks"):
            for group in classes:
                files = find_photos(DATA / "pascal-coseg" / part / group)[:count]
                _copy(files, FOLDER / name / part / group)


def make_large_bank(preset: Preset) -> None:
    """`PRESET-bank.npz`: the shipped bank many times over, each copy with other descriptors."""
    bank, rng = Settings(preset=preset).proposal_method().bank, np.random.default_rng(0)
    assert bank is not None
    copies = np.arange(BANK_TIMES, dtype=np.int32)[:, None]
    codes = np.tile(bank.codes, BANK_TIMES)
    large = replace(
        bank,
        codes=(codes + rng.integers(-4, 5, codes.shape)).clip(-127, 127).astype(np.int8),
        cells=np.tile(bank.cells, BANK_TIMES),
        owners=(bank.owners + len(bank) * copies).ravel(),
        placements=np.tile(bank.placements, (BANK_TIMES, 1)),
        shapes=Silhouettes.join([bank.shapes] * BANK_TIMES),
        shape_of=(bank.shape_of + len(bank.shapes.sizes) * copies).ravel(),
        photos=np.tile(bank.photos, BANK_TIMES),
        categories=np.tile(bank.categories, BANK_TIMES),
    )
    large.with_regions(np.arange(large.region_count)).save(FOLDER / f"{preset}-bank.npz")


def _copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in files:
        shutil.copyfile(path, folder / path.name)
