"""Photos: finding them in folders, and their upright RGB pixels."""

import math
import os
import threading
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import cv2
import numpy as np
from PIL import ExifTags, Image

from kinmask import decoding
from kinmask.arrays import RGB, Array
from kinmask.errors import KinmaskError

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif"}
)
OUTPUT_MARK = ".kinmask"
_JUNK_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_DRAFT_ABOVE = 2_000_000  # pixels; a smaller JPEG is quick to decode whole


class Photo:
    """An upright photo, decoded when its pixels are first needed. Make one with `load_photo`.

    `icc_profile` is the colour profile of `rgb`, or None for sRGB. `is_plain_jpeg` says that
    the file is a JPEG which every program decodes to the same upright pixels, and which doesn't
    say where it was taken.
    """

    height: int
    width: int

    def __init__(self, source: Path | Image.Image | Array) -> None:
        self.path = source if isinstance(source, Path) else None
        self.name = self.path.name if self.path else "photo"
        self.icc_profile: bytes | None = None
        self.is_plain_jpeg = False
        self._is_jpeg_file = False
        self._pixels: decoding.Pixels | None = None
        self._reduced: dict[tuple[int, int], RGB] = {}
        self._halved: RGB | None = None
        self._lock = threading.Lock()
        if isinstance(source, Path):
            with decoding.open_image(source) as image:
                self._read_header(image)
        elif isinstance(source, Image.Image):
            self.name = Path(os.fsdecode(getattr(source, "filename", "") or self.name)).name
            if 0 in source.size:
                raise ValueError(f"a photo can't be empty, got {source.width} x {source.height}")
            decoding.check_size(self.name, source.height, source.width)
            with decoding.named_failures(self.name):  # now, since the caller may close it
                self._read_header(source)
                self._pixels = _hide_transparent(decoding.decode(source))
        else:
            if source.ndim >= 2:
                decoding.check_size(self.name, *source.shape[:2])
            self._pixels = _hide_transparent(decoding.from_array(source))
        if self._pixels is not None:
            self.height, self.width = self._pixels.rgb.shape[:2]

    def _read_header(self, image: Image.Image) -> None:
        turn = decoding.orientation(image)
        self.width = image.height if turn >= 5 else image.width
        self.height = image.width if turn >= 5 else image.height
        self.icc_profile = decoding.rgb_profile(image)
        is_jpeg_file = self.path is not None and image.format in ("JPEG", "MPO")
        if is_jpeg_file and turn == 1 and image.mode in ("RGB", "L"):
            # XMP and IPTC can hold a place too.
            located = ExifTags.IFD.GPSInfo in image.getexif() or {"xmp", "photoshop"} & {
                *image.info
            }
            self.is_plain_jpeg = not located
        self._is_jpeg_file = is_jpeg_file

    @property
    def rgb(self) -> RGB:
        """(H, W, 3) uint8 at full size. Fully transparent pixels have one flat colour."""
        return self._decoded().rgb

    @property
    def alpha(self) -> Array | None:
        """(H, W) uint8 opacity, or None if every pixel is opaque."""
        return None if self._is_jpeg_file else self._decoded().alpha

    def reduced(self, side: int) -> RGB:
        """The photo in sRGB with an area of at most `side` ** 2, aspect kept, never enlarged."""
        height, width = reduced_shape(self.height, self.width, side)
        if (height, width) not in self._reduced:
            is_large = self.height * self.width > max(_DRAFT_ABOVE, 4 * height * width)
            rgb = self._draft(height, width) if is_large and self._is_jpeg_file else self.rgb
            if rgb.shape[:2] != (height, width):
                rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
            self._reduced[height, width] = decoding.to_srgb(rgb, self.icc_profile)
        return self._reduced[height, width]

    def halved(self) -> RGB:
        """`rgb` at half its height and width, rounded up. A JPEG is not decoded in full."""
        if self._halved is None:
            size = (self.width + 1) // 2, (self.height + 1) // 2
            least = max(1, self.height // 2), max(1, self.width // 2)
            rgb = self._draft(*least) if self._is_jpeg_file else self.rgb
            self._halved = rgb if rgb.shape[1::-1] == size else cv2.resize(rgb, size)
        return self._halved

    def _draft(self, height: int, width: int) -> RGB:
        """Let libjpeg decode at 1/2, 1/4 or 1/8 scale."""
        assert self.path is not None
        with decoding.open_image(self.path) as image:
            image.draft(
                None, (height, width) if decoding.orientation(image) >= 5 else (width, height)
            )
            return decoding.decode(image).rgb

    def _decoded(self) -> decoding.Pixels:
        with self._lock:
            if self._pixels is None:
                assert self.path is not None
                with decoding.open_image(self.path) as image:
                    pixels = decoding.decode(image)
                if pixels.rgb.shape[:2] != (self.height, self.width):
                    raise KinmaskError(f"{self.path}: its pixels and its header differ in size")
                self._pixels = _hide_transparent(pixels)
            return self._pixels

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"Photo({self.name!r}, {self.width} x {self.height})"


PhotoLike: TypeAlias = str | os.PathLike[str] | Image.Image | Array | Photo


def load_photo(source: PhotoLike) -> Photo:
    """A path (only its header is read now), a PIL image, or a grey, RGB or RGBA array.

    A bad file raises `KinmaskError`, here or when its pixels are used; a bad array, `ValueError`.
    """
    if isinstance(source, Photo):
        return source
    if isinstance(source, str | os.PathLike):
        return Photo(Path(source))
    if isinstance(source, Image.Image | np.ndarray):
        return Photo(source)
    raise TypeError(f"a photo must be a path, a PIL image or an array, got {type(source).__name__}")


def reduced_shape(height: int, width: int, side: int) -> tuple[int, int]:
    """The (height, width) that `Photo.reduced` gives."""
    if side < 1:
        raise ValueError(f"side must be at least 1, got {side}")
    scale = min(1.0, side / math.sqrt(height * width))
    return (
        min(max(1, int(height * scale)), side * side),
        min(max(1, int(width * scale)), side * side),
    )


def _hide_transparent(pixels: decoding.Pixels) -> decoding.Pixels:
    """Paint over what no viewer shows: with white, or with black behind a pale subject."""
    if pixels.alpha is not None:
        is_pale = min(cv2.mean(pixels.rgb, pixels.alpha)[:3]) > 200
        np.copyto(pixels.rgb, 0 if is_pale else 255, where=(pixels.alpha == 0)[..., None])
    return pixels


def find_photos(folder: Path, *, skip: Iterable[Path] = ()) -> list[Path]:
    """All photos under `folder`, sorted, without hidden files, output folders and `skip`.

    Links are followed. A folder that can't be listed is returned too, so that loading names it.
    """
    if not folder.is_dir():
        raise KinmaskError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    skipped = {Path(path).resolve() for path in skip}
    found: list[Path] = []

    def visit(here: Path, above: frozenset[Path]) -> None:
        real = here.resolve()
        if real in above or real in skipped:
            return
        try:
            with os.scandir(here) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            found.append(here)
            return
        if above and any(entry.name == OUTPUT_MARK for entry in entries):
            return
        for entry in entries:
            path = here / entry.name
            if entry.name.startswith(".") or entry.name in _JUNK_FOLDERS:
                continue
            if entry.is_dir():
                visit(path, above | {real})
            elif path.suffix.lower() in SUFFIXES and real / entry.name not in skipped:
                found.append(path)

    visit(folder, frozenset())
    return found


def group_of(relative_path: str | PurePath) -> str:
    """The nearest folder's name that doesn't mark a split, or "" if there is none."""
    folders = reversed(PurePath(relative_path).parent.parts)
    return next((name for name in folders if not split_named(name)), "")


def split_of(relative_path: str | PurePath) -> str | None:
    """The split, "train", "val" or "test", that the nearest such folder marks."""
    folders = reversed(PurePath(relative_path).parent.parts)
    return next(filter(None, map(split_named, folders)), None)


def split_named(folder_name: str) -> str | None:
    """The split that a folder of this name marks, if any."""
    return _SPLITS.get(folder_name.lower())
