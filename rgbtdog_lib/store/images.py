"""Photos in, pictures out."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from rgbtdog_lib.store.errors import MAX_PIXELS, InputError, reading
from rgbtdog_lib.store.files import atomic

Picture = UInt8[np.ndarray, "height width 3"]
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse those photos ourselves


def _upright(path: Path) -> Image.Image:
    with reading(path, "a readable image"), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{path}: {image.size} is past the limit of {MAX_PIXELS:,} pixels")
        return ImageOps.exif_transpose(image)


def read_photo(path: Path) -> Picture:
    """A photo turned upright by its EXIF, as 8-bit RGB. Transparent pixels become white."""
    image = _upright(path)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def read_ids(path: Path) -> np.ndarray:
    """A mask or label image as (height, width) integers: palette indices, or the top channel."""
    image = _upright(path)
    ids = np.array(image)
    if ids.ndim == 2:
        return ids
    rgba = np.array(image.convert("RGBA"))
    if np.ptp(rgba[..., 3]) > 0:  # a cut-out: the mask is its opacity
        return rgba[..., 3]
    return rgba[..., :3].max(-1)


def write_image(path: Path, pixels: np.ndarray, quality: int = 92) -> None:
    """Write a PNG or a JPEG, by the suffix."""
    with atomic(path) as temporary:
        Image.fromarray(pixels).save(temporary, quality=quality, compress_level=1)


def photos_in(folder: Path) -> list[Path]:
    """Every photo at or below `folder`, sorted, without hidden files."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def photo_size(path: Path) -> tuple[int, int]:
    """The width and height of the upright photo. All of it is decoded, so damage shows here."""
    return _upright(path).size


def crop(
    pixels: np.ndarray, left: float, top: float, side: float, size: int, fill: int = 0, turn: float = 0.0
) -> np.ndarray:
    """A square window, resampled to `size` pixels: smoothly for a picture, by the nearest for labels."""
    image, smooth = Image.fromarray(pixels), pixels.ndim == 3
    shrink = max(int(side / size + 0.35), 1) if smooth else 1
    window = (crop_map(left, top, side, size, turn) / shrink).ravel().tolist()
    how, colour = (Image.Resampling.BICUBIC, (fill,) * 3) if smooth else (Image.Resampling.NEAREST, fill)
    image = image.reduce(shrink) if shrink > 1 else image
    return np.array(image.transform((size, size), Image.Transform.AFFINE, window, how, fillcolor=colour))


def crop_map(left: float, top: float, side: float, size: int, turn: float = 0.0) -> Float[np.ndarray, "2 3"]:
    """From a crop's (x, y, 1) to the photo's pixels. The window is turned about its centre by `turn` radians."""
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    return np.column_stack([axes * side / size, [left, top] + (1 - axes.sum(1)) * side / 2])
