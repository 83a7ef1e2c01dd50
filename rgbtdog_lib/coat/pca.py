"""The texture space of Eq. 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.template import Body, shape_pca
from rgbtdog_lib.coat.atlas import Texture, from_atlas
from rgbtdog_lib.store.errors import InputError, checked, one_of
from rgbtdog_lib.store.files import ASSETS, load_arrays, save_arrays
from rgbtdog_lib.store.images import Picture, photos_in, read_photo

COATS = tuple(path.stem for path in photos_in(ASSETS / "coats"))


def authored_atlas(name: str) -> Picture:
    """One of the 12 authored coats, which stand in for the paper's scans."""
    one_of("coat", name, COATS)
    return read_photo(ASSETS / "coats" / f"{name}.jpg")


@cache
def authored_coat(name: str, d: int = 4) -> Texture:
    return from_atlas(authored_atlas(name), Body.load(), d)


@dataclass(frozen=True, eq=False)
class CoatSpace:
    mean: Texture
    components: Float[np.ndarray, "gamma 4848 4 4 4 3"]  # E, each one standard deviation long

    @staticmethod
    def of(textures: Sequence[Texture]) -> CoatSpace:
        if len(textures) < 2:
            raise InputError(f"coats: expected at least 2, got {len(textures)}")
        return CoatSpace(*shape_pca(np.stack(textures)))

    @staticmethod
    @cache
    def authored() -> CoatSpace:
        return CoatSpace.of([authored_coat(name) for name in COATS])

    @staticmethod
    def from_folder(folder: Path) -> CoatSpace:
        """The PCA of your own UV maps, painted on this model's atlas."""
        return CoatSpace.of([from_atlas(read_photo(path), Body.load()) for path in photos_in(Path(folder))])

    @staticmethod
    def load(path: Path) -> CoatSpace:
        return CoatSpace(**load_arrays(path, "coats")[0])

    def save(self, path: Path) -> None:
        save_arrays(path, "coats", vars(self))

    def texture(self, gamma: Sequence[float] | np.ndarray) -> Texture:
        """Eq. 1, with γ in standard deviations."""
        weights = checked("gamma", gamma, len(self.components)).astype(np.float32)
        return np.clip(self.mean + np.tensordot(weights, self.components, 1), 0, 1)

    def gamma(self, texture: Texture) -> Float[np.ndarray, "gamma"]:
        """The γ whose texture is nearest to this one."""
        flat = self.components.reshape(len(self.components), -1)
        return flat @ (texture - self.mean).ravel() / np.maximum((flat**2).sum(1), 1e-6)
