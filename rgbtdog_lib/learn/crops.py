"""Training crops, cut once and then read from disk at memory speed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from numpy.lib.format import open_memmap

from rgbtdog_lib.datasets.examples import Example, Examples
from rgbtdog_lib.store.files import write_json
from rgbtdog_lib.store.jobs import check_space, job
from rgbtdog_lib.store.progress import progress

# A small set is cropped several times over, each time with another jitter.
ENOUGH_CROPS, MOST_REPEATS = 2000, 10
CHUNK = 8  # crops at a time: under a second of DINOv2's work, which is the most that a kill loses


class Batch(NamedTuple):
    """The arrays of some examples of one size, stacked."""

    images: UInt8[np.ndarray, "batch size size 3"]
    parts: UInt8[np.ndarray, "batch size size"]
    outlines: UInt8[np.ndarray, "batch size size"]
    keypoints: Float[np.ndarray, "batch 67 2"]  # pixels
    weights: Float[np.ndarray, "batch 67"]
    features: Float[np.ndarray, "batch patch 384"] | None = None  # a frozen backbone's, if the network has one

    @staticmethod
    def of(examples: Sequence[Example]) -> Batch:
        """Also a `collate_fn` for torch's DataLoader."""
        names = ("image", "parts", "outline", "keypoints", "weights")
        return Batch(*(np.stack([getattr(example, name) for example in examples]) for name in names))

    def examples(self) -> list[Example]:
        """Taken apart again. Each box is its whole crop."""
        box = np.array([0.0, 0.0, *self.images.shape[1:3]])
        rows = zip(self.images, self.parts, self.outlines, self.keypoints, self.weights)
        return [Example(*row, box) for row in rows]

    def arrays(self) -> dict[str, np.ndarray]:
        """Those of its fields that it has, by name."""
        return {name: array for name, array in self._asdict().items() if array is not None}


def cut_crops(examples: Examples, size: int, prepare: Callable[[Batch], Batch], seed: int = 0, *, out: Path) -> Batch:
    """Jittered crops of `size` pixels, each passed through `prepare`, as one batch that is mapped from `out`."""
    repeats = int(np.clip(ENOUGH_CROPS // len(examples), 1, MOST_REPEATS))
    count = len(examples) * repeats
    spans = [range(first, min(first + CHUNK, count)) for first in range(0, count, CHUNK)]
    example = lru_cache(1)(examples.__getitem__)

    def cut(indices: range) -> dict[str, np.ndarray]:
        crops = [example(index // repeats).cropped(size, np.random.default_rng([seed, index])) for index in indices]
        return prepare(Batch.of(crops)).arrays()

    with job(out, (cut_crops, prepare), set_of_examples=examples, size=size, seed=seed) as claim:
        if not claim.done:
            chunks, left = claim.unfinished(spans)
            one = cut(range(1))
            paths = {name: claim.folder / f"{name}.npy" for name in one}
            if len(left) == len(chunks) or not all(path.exists() for path in paths.values()):
                left = list(zip(chunks, spans))
                check_space(out, count * sum(array.nbytes for array in one.values()))
                for name, array in one.items():
                    open_memmap(paths[name], "w+", array.dtype, (count, *array.shape[1:]))
            stored = {name: np.load(path, mmap_mode="r+") for name, path in paths.items()}
            for chunk, indices in progress(left, "cropping"):
                for name, values in cut(indices).items():
                    stored[name][indices.start : indices.stop] = values
                write_json(chunk, "cut")
    return Batch(**{path.stem: np.load(path, mmap_mode="r") for path in claim.folder.glob("*.npy")})


def draw_batch(sets: Sequence[Batch], shares: Sequence[float], size: int, random: np.random.Generator) -> Batch:
    """`size` crops, drawn from several sets in these proportions: this is how Mixed is made."""
    chosen = [sets[index] for index in random.choice(len(sets), size, p=shares)]
    picks = [(crops.arrays(), random.integers(len(crops.images))) for crops in chosen]
    return Batch(**{name: np.stack([arrays[name][row] for arrays, row in picks]) for name in sets[0].arrays()})
