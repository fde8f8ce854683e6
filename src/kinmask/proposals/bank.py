"""The exemplar bank: objects' shapes, and the local regions that point to them."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.errors import KinmaskError
from kinmask.files import ArrayFormat
from kinmask.masks import RLE
from kinmask.masks.drawing import fit_mask
from kinmask.photo import load_photo
from kinmask.proposals.index import Codebook, search
from kinmask.proposals.parts import Descriptor, Scene
from kinmask.proposals.silhouettes import Silhouettes
from kinmask.regions.bplr import detect_bplr
from kinmask.regions.kmeans import nearest_centre

if TYPE_CHECKING:
    from kinmask.proposals.method import ProposalMethod

FORMAT = ArrayFormat("shape bank", 1)
_LEAST_SHARE = 0.5  # of a local region that must lie on the object
_MOST_REGIONS = 250  # for each object
_CODEBOOK_SAMPLE = 40_000  # descriptors
_PHOTOS_AT_ONCE = 64

# Each array's type and shape. Letters are sizes that the arrays must agree on.
_LAYOUT = {
    "mean": ("f4", "D"),
    "axes": ("f4", "DK"),
    "centres": ("f4", "CK"),
    "codes": ("i1", "KM"),
    "cells": ("u1", "M"),
    "owners": ("i4", "M"),
    "placements": ("f2", "M4"),
    "shape_of": ("i4", "E"),
    "photos": ("U", "E"),
    "categories": ("U", "E"),
    "sizes": ("i4", "S2"),
    "pixels": ("u1", "B"),
}


@dataclass(frozen=True)
class ExemplarPhoto:
    """A photo for a bank. `objects()` reads its full-size masks and their classes."""

    name: str
    photo: Path
    objects: Callable[[], tuple[Sequence[RLE], Sequence[str]]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Bank:
    """E exemplar objects, and M local regions on them, sorted by the cell of their descriptor."""

    descriptor: str
    codebook: Codebook
    codes: Array  # (K, M) int8
    cells: Array  # (M,) uint8
    owners: Array  # (M,) int32: each region's exemplar
    placements: Array  # (M, 4) float16: its box, from the region's centre, in sqrt(region area)
    shapes: Silhouettes
    shape_of: Array  # (E,) int32; exemplars share a shape where shapes are prototypes
    photos: Array  # (E,) str
    categories: Array  # (E,) str

    def __len__(self) -> int:
        return len(self.shape_of)

    @property
    def region_count(self) -> int:
        return len(self.owners)

    def nearest(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """(N, count) regions of different exemplars (-1 pads), and their squared distances."""
        return search(self.codebook, self.codes, self.cells, self.owners, descriptors, count)

    def only(self, exemplars: Mask) -> "Bank":
        """The bank with regions only on some exemplars, (E,) bool: `bank.categories != "cat"`."""
        return self.with_regions(np.flatnonzero(exemplars[self.owners]))

    def with_regions(self, regions: Array) -> "Bank":
        """The bank with the regions at these indices alone."""
        regions = regions[np.argsort(self.cells[regions], kind="stable")]
        return replace(
            self,
            codes=self.codes.take(regions, axis=1),
            cells=self.cells[regions],
            owners=self.owners[regions],
            placements=self.placements[regions],
        )

    def save(self, path: Path) -> None:
        arrays = vars(self) | vars(self.codebook) | vars(self.shapes)
        wanted = {name: arrays[name] for name in _LAYOUT}
        FORMAT.save(Path(path), wanted, compress=True, descriptor=self.descriptor)

    @classmethod
    def load(cls, path: Path, descriptor: Descriptor | None = None) -> "Bank":
        """Read a bank. If `descriptor` is given, the bank must have been built with it."""
        arrays, header = FORMAT.load(Path(path))
        if not _is_sound(arrays) or not isinstance(header.get("descriptor"), str):
            raise KinmaskError(f"{path}: this shape bank is damaged; build it again")
        if descriptor and header["descriptor"] != descriptor.name:
            raise KinmaskError(
                f"{path}: this bank describes regions by {header['descriptor']!r}, and this preset "
                f"by {descriptor.name!r}; build it again with this --preset"
            )
        rest = {name: np.ascontiguousarray(arrays[name]) for name in _LAYOUT}
        return cls(
            descriptor=header["descriptor"],
            codebook=Codebook(**{name: rest.pop(name) for name in ("mean", "axes", "centres")}),
            shapes=Silhouettes(rest.pop("sizes"), rest.pop("pixels")),
            **rest,
        )


def _is_sound(arrays: dict[str, Array]) -> bool:
    """Whether the kernels, which check no index, can trust these arrays."""
    sizes = {"2": 2, "4": 4}
    for name, (kind, axes) in _LAYOUT.items():
        array = arrays.get(name)
        if array is None or array.ndim != len(axes):
            return False
        if array.dtype.kind != "U" if kind == "U" else array.dtype != np.dtype(kind):
            return False
        if any(sizes.setdefault(axis, n) != n for axis, n in zip(axes, array.shape, strict=True)):
            return False
        if kind[0] == "f" and not np.isfinite(array).all():
            return False
    limits = {"cells": "C", "owners": "E", "shape_of": "S"}
    return bool(
        all(sizes[axis] for axis in "DKCES")
        and all(((arrays[n] >= 0) & (arrays[n] < sizes[axis])).all() for n, axis in limits.items())
        and (arrays["cells"][1:] >= arrays["cells"][:-1]).all()
        and (arrays["placements"][:, 2:] > arrays["placements"][:, :2]).all()
        and 0 < arrays["sizes"].min() <= arrays["sizes"].max() < 1 << 24
        and Silhouettes(arrays["sizes"], arrays["pixels"]).offsets[-1] == sizes["B"]
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class DescribedObject:
    photo: str
    category: str
    shape: Silhouettes
    descriptors: Array  # (R, D), of the local regions on it
    placements: Array  # (R, 4)


def describe_objects(
    scene: Scene, descriptor: Descriptor, photo: str, masks: Sequence[RLE], classes: Sequence[str]
) -> list[DescribedObject]:
    """The photo's objects that have a local region on them."""
    regions = detect_bplr(scene.hierarchy)
    descriptors = descriptor.describe(scene, regions)
    objects = []
    for rle, category in zip(masks, classes, strict=True):
        mask = fit_mask(rle, (len(scene.rgb), scene.rgb.shape[1]))
        on_object = np.flatnonzero(regions.shares(mask.view(np.uint8), 2)[:, 1] > _LEAST_SHARE)
        if len(on_object):
            # Large regions say most about where the whole lies.
            kept = on_object[np.argsort(-regions.areas[on_object], kind="stable")[:_MOST_REGIONS]]
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            corners = np.array([x, y, x + width, y + height]) - np.tile(regions.centres[kept], 2)
            objects.append(
                DescribedObject(
                    photo=photo,
                    category=category,
                    shape=Silhouettes.of([mask[y : y + height, x : x + width]]),
                    descriptors=descriptors[kept],
                    placements=(corners / np.sqrt(regions.areas[kept, None])).astype(np.float16),
                )
            )
    return objects


def assemble_bank(objects: Iterable[DescribedObject], descriptor: Descriptor) -> Bank:
    """Fit the codebook to the first objects, then encode them all as they come."""
    objects, sample, sampled = iter(objects), [], 0
    for each in objects:
        sample.append(each)
        sampled += len(each.descriptors)
        if sampled >= _CODEBOOK_SAMPLE:
            break
    if not sample:
        raise KinmaskError("no mask is large enough for a bank: use objects of 30 pixels or more")
    codebook = Codebook.fit(np.vstack([each.descriptors for each in sample]), descriptor.dimensions)
    coded = [replace(o, descriptors=codebook.encode(o.descriptors)) for o in chain(sample, objects)]
    cells = [nearest_centre(o.descriptors.astype(np.float32), codebook.centres) for o in coded]
    numbers = np.arange(len(coded), dtype=np.int32)
    bank = Bank(
        descriptor=descriptor.name,
        codebook=codebook,
        codes=np.vstack([each.descriptors for each in coded]).T,
        cells=np.concatenate(cells).astype(np.uint8),
        owners=np.repeat(numbers, [len(each) for each in cells]),
        placements=np.vstack([each.placements for each in coded]),
        shapes=Silhouettes.join([each.shape for each in coded]),
        shape_of=numbers,
        photos=np.array([each.photo for each in coded]),
        categories=np.array([each.category for each in coded]),
    )
    return bank.with_regions(np.arange(bank.region_count))


def build_bank(
    method: "ProposalMethod",
    exemplars: Sequence[ExemplarPhoto],
    *,
    jobs: int = 1,
    progress: Callable[[], object] | None = None,
) -> Bank:
    """A bank of these objects' shapes and classes, for `method`. Time is linear in the photos."""

    def describe(exemplar: ExemplarPhoto) -> list[DescribedObject]:
        masks, classes = exemplar.objects()
        if not masks:
            return []
        scene = method.look(load_photo(exemplar.photo))
        return describe_objects(scene, method.descriptor, exemplar.name, masks, classes)

    def described(threads: ThreadPoolExecutor) -> Iterable[DescribedObject]:
        # Shuffled, so that the codebook's sample is not all of one class.
        order = np.random.default_rng(0).permutation(len(exemplars))
        for first in range(0, len(order), _PHOTOS_AT_ONCE):
            batch = [exemplars[index] for index in order[first : first + _PHOTOS_AT_ONCE]]
            for objects in threads.map(describe, batch):
                yield from objects
                if progress:
                    progress()

    with ThreadPoolExecutor(jobs) as threads:
        return assemble_bank(described(threads), method.descriptor)
