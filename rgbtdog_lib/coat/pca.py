"""The texture space of Eq. 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import Body, principal_components
from rgbtdog_lib.coat.atlas import Texture, from_atlas
from rgbtdog_lib.store.errors import InputError, checked, one_of
from rgbtdog_lib.store.files import ASSETS, check_same, content_hash, fingerprint, load_arrays, save_arrays
from rgbtdog_lib.store.images import Picture, photos_in, read_photo

COATS = tuple(path.stem for path in photos_in(ASSETS / "coats"))


def authored_atlas(name: str) -> Picture:
    """One of the 12 authored coats, which stand in for the paper's scans."""
    one_of("coat", name, COATS)
    return read_photo(ASSETS / "coats" / f"{name}.jpg")


@cache
def authored_coat(name: str, d: int = 4) -> Texture:
    """One of COATS, in cubes of `d` cells on a side."""
    return from_atlas(authored_atlas(name), Body.load(), d)


@dataclass(frozen=True, eq=False)
class CoatSpace:
    """The mean and the principal components of some coats."""

    mean: Texture
    components: Float[np.ndarray, "gamma 4848 4 4 4 3"]  # E, each one standard deviation long
    name: str | None = None  # stands for the arrays in `hash`, where they are computed anew on each computer

    @staticmethod
    def of(textures: Sequence[Texture]) -> CoatSpace:
        """The PCA of two or more textures."""
        if len(textures) < 2:
            raise InputError(f"coats: expected at least 2, got {len(textures)}")
        return CoatSpace(*principal_components(np.stack(textures)))

    @staticmethod
    @cache
    def authored() -> CoatSpace:
        """That of the 12 authored coats."""
        space = CoatSpace.of([authored_coat(name) for name in COATS])
        return replace(space, name=f"authored-{content_hash(ASSETS / 'coats')}")

    @staticmethod
    def from_folder(folder: Path) -> CoatSpace:
        """The PCA of your own UV maps, painted on this model's atlas."""
        return CoatSpace.of([from_atlas(read_photo(path), Body.load()) for path in photos_in(Path(folder))])

    @staticmethod
    def load(path: Path) -> CoatSpace:
        """A file that `save` wrote, or a folder of UV maps."""
        if Path(path).is_dir():
            return CoatSpace.from_folder(path)
        arrays, notes = load_arrays(path, "coats")
        return CoatSpace(**arrays, name=notes.get("name"))

    def save(self, path: Path) -> None:
        """Write an npz file."""
        save_arrays(path, "coats", {"mean": self.mean, "components": self.components}, name=self.name)

    @cached_property
    def hash(self) -> str:
        """γ means nothing without the space that it is in, and names it by this."""
        return self.name or fingerprint(self.mean, self.components)

    def texture(self, gamma: Sequence[float] | np.ndarray) -> Texture:
        """Eq. 1, with γ in standard deviations."""
        weights = checked("gamma", gamma, len(self.components)).astype(np.float32)
        return np.clip(self.mean + np.tensordot(weights, self.components, 1), 0, 1)

    def coat_of(self, dog: Dog) -> Texture:
        """The coat that was fitted to a dog, which must have been in this space."""
        if dog.gamma is None:
            raise InputError(
                "that dog has no fitted coat; `rgbtdog fit --solver reference --colour` fits one, given a mask"
            )
        check_same("gamma", "coat space", dog.coat_space or self.hash, self.hash)
        return self.texture(dog.gamma)

    def gamma(self, texture: Texture) -> Float[np.ndarray, "gamma"]:
        """The γ whose texture is nearest to this one."""
        flat = self.components.reshape(len(self.components), -1)
        return flat @ (texture - self.mean).ravel() / np.maximum((flat**2).sum(1), 1e-6)
