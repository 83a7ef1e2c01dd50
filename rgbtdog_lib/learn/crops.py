"""Crops and backbone features, made once and then read from disk at memory speed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from numpy.lib.format import open_memmap
from tqdm import trange

from rgbtdog_lib.datasets.examples import Example
from rgbtdog_lib.learn.networks import backbone_features
from rgbtdog_lib.store.files import atomic, read_text, write_text
from rgbtdog_lib.store.jobs import check_space

REPEATS_UP_TO = 1500  # a small set is cropped several times over, up to about this many crops


class Batch(NamedTuple):
    images: UInt8[np.ndarray, "batch size size 3"]
    parts: UInt8[np.ndarray, "batch size size"]
    keypoints: Float[np.ndarray, "batch 67 2"]  # pixels
    weights: Float[np.ndarray, "batch 67"]
    features: Float[np.ndarray, "batch 256 384"] | None = None

    @staticmethod
    def of(examples: Sequence[Example]) -> Batch:
        """Also a `collate_fn` for torch's DataLoader, for examples of one size."""
        return Batch(*(np.stack([getattr(e, n) for e in examples]) for n in ("image", "parts", "keypoints", "weights")))


@dataclass(frozen=True)
class Crops:
    arrays: Batch

    def __len__(self) -> int:
        return len(self.arrays.images)

    @staticmethod
    def cached(examples: Any, folder: Path, size: int, features: bool, seed: int = 0) -> Crops:
        """Jittered crops of any sequence of examples. An interrupted run goes on where it stopped."""
        count = len(examples) * min(max(REPEATS_UP_TO // len(examples), 1), 10)
        shapes = {"images": (size, size, 3), "parts": (size, size), "keypoints": (67, 2), "weights": (67,)}
        shapes |= {"features": (256, 384)} if features else {}
        progress, types = folder / "progress.txt", ("u1", "u1", "f4", "f4", "f2")
        if not progress.exists():
            check_space(folder, count * (4 * size**2 + 200_000 * features))
            for (name, shape), dtype in zip(shapes.items(), types):
                with atomic(folder / f"{name}.npy") as path:
                    open_memmap(path, "w+", dtype, (count, *shape))
            write_text(progress, "0")
        opened = partial(np.load, mmap_mode="r+")
        arrays = [opened(folder / f"{name}.npy") for name in shapes]
        for first in trange(int(read_text(progress)), count, 16, desc="cropping", leave=False, disable=None):
            span = range(first, min(first + 16, count))
            batch = Batch.of(
                [examples[i % len(examples)].cropped(size, np.random.default_rng([seed, i])) for i in span]
            )
            if features:
                batch = batch._replace(features=backbone_features(batch.images).cpu().numpy())
            for array, values in zip(arrays, batch):
                array[span.start : span.stop] = values
            write_text(progress, str(span.stop))
        return Crops(Batch(*arrays))


def draw_batch(sets: Sequence[Crops], shares: Sequence[float], size: int, random: np.random.Generator) -> Batch:
    """Crops drawn from several sets in these proportions: this is how Mixed is made."""
    picks = [(sets[k].arrays, random.integers(len(sets[k]))) for k in random.choice(len(sets), size, p=shares)]
    fields = [k for k, array in enumerate(sets[0].arrays) if array is not None]
    return Batch(*(np.stack([arrays[k][i] for arrays, i in picks]) for k in fields))  # type: ignore[index]
