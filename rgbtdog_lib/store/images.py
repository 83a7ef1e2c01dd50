"""Photos in, pictures out."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import Float, Int, UInt8
from PIL import ExifTags, Image, ImageOps

from rgbtdog_lib.store.errors import MAX_PIXELS, InputError, reading
from rgbtdog_lib.store.files import atomic, files_in

Picture = UInt8[np.ndarray, "height width 3"]  # RGB
Size = tuple[int, int]  # width and height, in pixels

PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".hif", ".avif"),
    *(".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
}
SENSOR_BITS = (8, 10, 12, 14, 16)  # cameras put this many bits into a 16-bit file, and leave the top ones empty
SENSOR_ASPECTS = (4 / 3, 3 / 2, 16 / 9)
FILM_DIAGONAL = 43.27  # millimetres: that of the 35 mm frame, by which equivalent focal lengths are defined
MILLIMETRES = {2.0: 25.4, 3.0: 10.0}  # in each of EXIF's units of resolution
ZOOMS = (0.2, 100)  # focal lengths over a photo's longer side: from past a fisheye's to a telescope's

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse those photos ourselves


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image with only its header read. Whatever goes wrong in the block is blamed on the file."""
    with reading(path, "a readable image"), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{path}: {image.size} is past the limit of {MAX_PIXELS:,} pixels")
        yield image


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _eight_bit(deep: np.ndarray) -> UInt8[np.ndarray, "height width *channel"]:
    """Scaled by the sensor's range, which is taken to be the smallest that holds the brightest pixel."""
    if deep.dtype.kind == "f" and deep.max() <= 1:
        return np.rint(255 * deep.clip(0)).astype(np.uint8)
    bits = next((bits for bits in SENSOR_BITS if deep.max() < 2**bits), 32)
    return (deep.clip(0) // 2 ** (bits - 8)).astype(np.uint8)


def _deep_colour(path: Path) -> Picture:
    """A colour TIFF of over eight bits. Pillow keeps only the top byte, which a 12-bit camera leaves nearly empty."""
    import av

    with av.open(io.BytesIO(path.read_bytes()), "r", format="tiff_pipe") as file:
        return _eight_bit(next(file.decode(video=0)).to_ndarray(format="rgb48le"))


def read_photo(path: Path) -> Picture:
    """A photo turned upright by its EXIF, as 8-bit RGB. Transparent pixels become white."""
    with opened(path) as stored:
        if stored.format == "TIFF" and stored.mode == "RGB" and stored.getexif()[ExifTags.Base.BitsPerSample][0] > 8:
            image = Image.fromarray(_deep_colour(Path(path)))
            image.getexif()[ExifTags.Base.Orientation] = _orientation(stored)
        else:
            image = stored
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip rather than scale
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def photo_size(path: Path) -> Size:
    """The size of the upright photo. All of it is decoded, so damage shows here."""
    with opened(path) as image:
        return ImageOps.exif_transpose(image).size


def photo_zoom(path: Path) -> float | None:
    """The focal length over the photo's longer side, if its EXIF gives one, and it has not plainly been cropped."""
    with opened(path) as image:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        longer, shorter = max(image.size), min(image.size)

    def number(name: str) -> float:
        value = tags.get(ExifTags.Base[name])
        return float(value) if isinstance(value, Real) else 0.0

    zoom = number("FocalLengthIn35mmFilm") / FILM_DIAGONAL * np.hypot(longer, shorter) / longer
    if not zoom:  # many large cameras give their sensor's pixels a millimetre instead
        density = number("FocalPlaneXResolution") / MILLIMETRES.get(number("FocalPlaneResolutionUnit"), np.inf)
        zoom = number("FocalLength") * density / max(number("ExifImageWidth"), number("ExifImageHeight"), longer)
    is_whole = np.isclose(longer / shorter, SENSOR_ASPECTS, rtol=0.01).any()
    return float(zoom) if is_whole and ZOOMS[0] < zoom < ZOOMS[1] else None


def turned_upright(xy: Float[np.ndarray, "point 2"], path: Path) -> Float[np.ndarray, "point 2"]:
    """Points on a photo's pixels as they are stored, moved to where they lie once EXIF has turned it upright."""
    with opened(path) as image:
        orientation = _orientation(image)
    # Each of EXIF's eight orientations is some of these three steps.
    transposed, flip_x, flip_y = orientation in (5, 6, 7, 8), orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    xy = xy[:, ::-1] if transposed else xy
    return np.where([flip_x, flip_y], photo_size(path) - xy, xy) if flip_x or flip_y else xy


def read_ids(path: Path) -> Int[np.ndarray, "height width"]:
    """The numbers in a picture of labels, such as a part map."""
    with opened(path) as image:
        return np.array(image if len(image.getbands()) == 1 else image.convert("L"))


def write_image(path: Path, pixels: np.ndarray, quality: int = 92) -> None:
    """Write a PNG or a JPEG, by the suffix."""
    with atomic(path) as temporary:
        Image.fromarray(pixels).save(temporary, quality=quality, compress_level=1)


def jpeg(picture: Picture, quality: int = 92) -> bytes:
    """The bytes of a JPEG file."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def is_photo(path: Path) -> bool:
    """Whether its suffix is that of a picture that we read."""
    return path.suffix.lower() in PHOTO_SUFFIXES


def photos_in(folder: Path) -> list[Path]:
    """Every photo at or below `folder`, sorted, without hidden files."""
    return list(filter(is_photo, files_in(folder)))
