"""Picture files as they are really saved, decoded to upright 8-bit pixels."""

import functools
import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from kinmask.arrays import RGB, Array
from kinmask.errors import KinmaskError

MAX_PIXELS = 256_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF")
_BAND_PIXELS = 1 << 18
_Tag = ExifTags.Base
_PLANE_TAGS = (
    *(_Tag.ImageWidth, _Tag.ImageLength, _Tag.Orientation, _Tag.Compression, _Tag.Predictor),
    *(_Tag.RowsPerStrip, _Tag.TileWidth, _Tag.TileLength),
)

# Pillow's limit is one setting for the whole process, and by default lower than ours.
if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MAX_PIXELS:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.filterwarnings("ignore", f".*limit of {MAX_PIXELS} ", Image.DecompressionBombWarning)


class Pixels(NamedTuple):
    rgb: RGB
    alpha: Array | None  # (H, W) uint8; None where every pixel is opaque


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open by content, not by extension. Failures inside the block become `KinmaskError`."""
    with named_failures(str(path)), path.open("rb") as file:
        start = file.read(12)
        if not start:
            raise KinmaskError(f"{path}: the file is empty")
        try:
            image = Image.open(file, formats=_formats_for(start))
        except UnidentifiedImageError as error:
            raise KinmaskError(
                f"{path}: not a JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF picture, "
                "or its header is damaged"
            ) from error
        with image:
            check_size(str(path), image.height, image.width)
            yield image


@contextmanager
def named_failures(name: str) -> Iterator[None]:
    """Turn whatever the decoders raise for a bad file into one line that names it."""
    try:
        yield
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise KinmaskError(_too_large(name)) from error
    except (KinmaskError, MemoryError):
        raise
    except Exception as error:  # the decoders share no base class
        if isinstance(error, OSError) and error.strerror:
            raise KinmaskError(f"{name}: {error.strerror}") from error
        cause = " ".join(str(error).split())
        raise KinmaskError(f"{name}: truncated or damaged ({cause})") from error


def check_size(name: str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise KinmaskError(_too_large(f"{name} ({width} x {height})"))


def _too_large(name: str) -> str:
    return f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels; make it smaller first"


def _formats_for(start: bytes) -> tuple[str, ...]:
    if start[4:8] != b"ftyp":
        return _FORMATS
    import pi_heif

    pi_heif.register_heif_opener()
    return "AVIF", "HEIF"  # in this order: pi-heif opens some AVIF files, but can't decode them


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied to Pillow's pixels."""
    if image.format == "TIFF":  # Pillow turns these by itself
        return 1
    try:
        exif = _png_exif(image) if image.format == "PNG" else image.getexif()
        value = exif.get(_Tag.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # viewers ignore damaged EXIF too
        return 1
    return int(value) if value in range(1, 9) else 1


def _png_exif(image: Any) -> Image.Exif:
    """Pillow decodes a whole PNG to look for EXIF after the pixels; this skips over them."""
    if image.tile and image.fp and "exif" not in image.info:
        image.fp.seek(8)
        while len(head := image.fp.read(8)) == 8 and head[4:] != b"IEND":
            length = int.from_bytes(head[:4])
            if head[4:] == b"eXIf":
                image.info["exif"] = image.fp.read(length)
                break
            image.fp.seek(length + 4, io.SEEK_CUR)
    return Image.Image.getexif(image)


def turn_upright(pixels: Array, orientation: int) -> Array:
    """Apply an EXIF orientation to an (H, W) or (H, W, C) array that may be overwritten."""
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else np.asarray(cv2.flip(pixels, flip, dst=pixels))


def decode(image: Image.Image) -> Pixels:
    """Upright 8-bit pixels of a Pillow image in any mode."""
    turn = orientation(image)
    if _is_deep_colour(image):
        pixels = from_array(_deep_colour(image))
    elif image.mode in ("I", "F") or image.mode.startswith("I;16"):
        pixels = from_array(_deep_grey(image))
    else:
        pixels = _in_bands(image)
    alpha = None if pixels.alpha is None else turn_upright(pixels.alpha, turn)
    return Pixels(turn_upright(pixels.rgb, turn), alpha)


def rgb_profile(image: Image.Image) -> bytes | None:
    """The embedded ICC profile, if it describes what `decode` returns."""
    profile = _profile(image, b"RGB ")
    return profile if image.mode not in ("CMYK", "LAB") else None


def _profile(image: Image.Image, space: bytes) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and profile[16:20] == space else None


def _in_bands(image: Image.Image) -> Pixels:
    """Convert a band at a time, so that only Pillow's copy and ours are ever whole."""
    image.load()
    width, height = image.size
    rgb = np.empty((height, width, 3), np.uint8)
    alpha = np.empty((height, width), np.uint8) if image.has_transparency_data else None
    inks = _srgb_transform(_profile(image, b"CMYK"), "CMYK") if image.mode == "CMYK" else None
    rows = max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        if alpha is not None:
            band = (band.convert("LA") if band.mode == "La" else band).convert("RGBA")
            alpha[top : top + rows] = np.asarray(band.getchannel("A"))
        if inks is not None:
            band = inks.apply(band)
        rgb[top : top + rows] = np.asarray(band if band.mode == "RGB" else band.convert("RGB"))
    return Pixels(rgb, None if alpha is None or alpha.min() == 255 else alpha)


def to_srgb(rgb: RGB, profile: bytes | None) -> RGB:
    """The colours that a viewer shows for pixels with this ICC profile."""
    transform = _srgb_transform(profile, "RGB")
    return rgb if transform is None else np.array(transform.apply(Image.fromarray(rgb)))


@functools.lru_cache(maxsize=8)
def _srgb_transform(profile: bytes | None, mode: str) -> Any:
    """None if there is no profile, if it is damaged, or if it is sRGB already."""
    if profile is None:
        return None
    from PIL import ImageCms

    try:
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        cube = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
        if np.abs(np.array(transform.apply(Image.fromarray(cube)), int) - cube).mean() < 0.5:
            return None
    return transform


def _deep_grey(image: Image.Image) -> Array:
    """Grey of more than 8 bits. Signed or float measurements are stretched over their range."""
    values: Array = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 65535:
        return (values.astype(np.float32) - low) / max(high - low, 1e-30)
    return values if high <= 1 else values.astype(np.uint16)


def _is_deep_colour(image: Any) -> bool:
    """Whether the file has 16-bit channels, of which Pillow would keep the top byte alone."""
    if image.mode not in ("RGB", "RGBA") or not getattr(image, "tile", None) or not image.fp:
        return False
    if image.format == "TIFF":
        return bool(image.tag_v2[_Tag.BitsPerSample][0] == 16)
    return bool(image.format == "PNG" and ";16" in image.tile[0].args)


def _deep_colour(image: Any) -> Array:
    image.fp.seek(0)
    data = image.fp.read()
    Image.open(io.BytesIO(data)).load()  # Pillow names any damage, which OpenCV only prints
    if image.format == "TIFF" and image.tag_v2.get(_Tag.PlanarConfiguration) == 2:
        planes = range(len(image.mode))
        return np.dstack([_imdecode(_tiff_plane(data, image.tag_v2, each)) for each in planes])
    values = _imdecode(data)
    swap = cv2.COLOR_BGRA2RGBA if values.shape[2] == 4 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(values, swap, dst=values))[..., : len(image.mode)]


def _imdecode(data: bytes) -> Array:
    """Keep the depth. TIFFs come back upright and PNGs as stored, just as from Pillow."""
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its 16-bit pixels can't be decoded")
    return np.asarray(values)


def _tiff_plane(data: bytes, tags: Any, plane: int) -> bytes:
    """The same file with a new directory that shows one plane as grey: OpenCV misreads planes."""
    entries: dict[int, Any] = {_Tag.BitsPerSample: [16], _Tag.PhotometricInterpretation: [1]}
    for tag in _PLANE_TAGS:
        if tag in tags:
            entries[tag] = [tags[tag]]
    for tag in (_Tag.StripOffsets, _Tag.StripByteCounts, _Tag.TileOffsets, _Tag.TileByteCounts):
        if tag in tags:
            entries[tag] = np.reshape(tags[tag], (tags[_Tag.SamplesPerPixel], -1))[plane]
    order = "<" if data[:2] == b"II" else ">"
    lists, directory = b"", struct.pack(order + "H", len(entries))
    for number, values in sorted(entries.items()):
        value = values[0] if len(values) == 1 else len(data) + len(lists)
        directory += struct.pack(order + "HHII", number, 4, len(values), value)
        lists += struct.pack(f"{order}{len(values)}I", *values)
    header = data[:2] + struct.pack(order + "HI", 42, len(data) + len(lists))
    return b"".join([header, memoryview(data)[8:], lists, directory, bytes(4)])


def from_array(values: Array) -> Pixels:
    """A copy in 8 bits of an (H, W) or (H, W, 1 to 4) array: grey or RGB, with or without alpha."""
    channels = values[..., None] if values.ndim == 2 else values
    if channels.ndim != 3 or not 1 <= channels.shape[2] <= 4 or channels.size == 0:
        raise ValueError(f"a photo must be (H, W), (H, W, 3) or (H, W, 4), got {values.shape}")
    colours = 3 if channels.shape[2] >= 3 else 1
    rgb = np.empty((*channels.shape[:2], 3), np.uint8)
    _to_bytes(channels[..., :colours], out=rgb)
    if channels.shape[2] == colours:
        return Pixels(rgb, None)
    alpha = np.empty(rgb.shape[:2], np.uint8)
    _to_bytes(channels[..., colours], out=alpha)
    return Pixels(rgb, None if alpha.min() == 255 else alpha)


def _to_bytes(values: Array, *, out: Array) -> None:
    if values.dtype.kind not in "buif":
        raise ValueError(f"a photo must hold numbers, got {values.dtype}")
    low, high = float(values.min()), float(values.max())
    limit = 256 if values.dtype.kind == "f" else 65536
    if not -0.01 <= low <= high < limit:
        raise ValueError(
            "a photo must hold integers from 0 to 65535, or floats from 0 to 1 or to 255; "
            f"got {values.dtype} from {low:g} to {high:g}"
        )
    if values.dtype.kind in "bf":
        scale = np.float32(255 if high <= 1.01 else 1)
        out[...] = np.clip(values * scale + np.float32(0.5), 0, 255)
    else:  # sensors put 10, 12 or 14 bits in a 16-bit file
        bits = next(bits for bits in (8, 10, 12, 14, 16) if high < 1 << bits)
        np.right_shift(values, bits - 8, out=out, casting="unsafe")
