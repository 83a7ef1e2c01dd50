"""Crops and backbone features, made once and then read from disk at memory speed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from numpy.lib.format import open_memmap
from numpy.random import default_rng
from tqdm import trange

from rgbtdog_lib.datasets.examples import Example
from rgbtdog_lib.learn.networks import Head, backbone_features
from rgbtdog_lib.store.files import atomic, read_text, write_text
from rgbtdog_lib.store.jobs import check_space

REPEATS_UP_TO = 2000  # a small set is cropped several times over, up to about this many crops


class Batch(NamedTuple):
    images: UInt8[np.ndarray, "batch size size 3"]
    parts: UInt8[np.ndarray, "batch size size"]
    outlines: UInt8[np.ndarray, "batch size size"]
    keypoints: Float[np.ndarray, "batch 67 2"]  # pixels
    weights: Float[np.ndarray, "batch 67"]
    features: Float[np.ndarray, "batch patch 384"] | None = None

    @staticmethod
    def of(examples: Sequence[Example]) -> Batch:
        """Also a `collate_fn` for torch's DataLoader, for examples of one size."""
        names = ("image", "parts", "outline", "keypoints", "weights")
        return Batch(*(np.stack([getattr(example, name) for example in examples]) for name in names))


@dataclass(frozen=True)
class Crops:
    arrays: Batch

    def __len__(self) -> int:
        return len(self.arrays.images)

    @staticmethod
    def cached(examples: Any, folder: Path, size: int, features: bool, seed: int = 0) -> Crops:
        """Jittered crops of any sequence of examples. An interrupted run goes on where it stopped."""
        repeats = min(max(REPEATS_UP_TO // len(examples), 1), 10)
        count, example = len(examples) * repeats, lru_cache(1)(examples.__getitem__)

        def cut(span: range) -> list[np.ndarray]:
            batch = Batch.of([example(i // repeats).cropped(size, default_rng([seed, i])) for i in span])
            if features:  # the head then needs only a glimpse of the picture itself
                small = Head.glimpse(torch.from_numpy(batch.images)).numpy()
                batch = batch._replace(images=small, features=backbone_features(batch.images).cpu().numpy())
            return [array for array in batch if array is not None]

        paths, progress = [folder / f"{name}.npy" for name in Batch._fields[: 5 + features]], folder / "progress.txt"
        if not progress.exists():
            one = cut(range(1))
            check_space(folder, count * sum(array.nbytes for array in one))
            for path, array in zip(paths, one):
                with atomic(path) as temporary:
                    open_memmap(temporary, "w+", array.dtype, (count, *array.shape[1:]))
            write_text(progress, "0")
        arrays = [np.load(path, mmap_mode="r+") for path in paths]
        for first in trange(int(read_text(progress)), count, 8, desc="cropping", leave=False, disable=None):
            span = range(first, min(first + 8, count))
            for array, values in zip(arrays, cut(span)):
                array[span.start : span.stop] = values
            write_text(progress, str(span.stop))
        return Crops(Batch(*arrays))


def draw_batch(sets: Sequence[Crops], shares: Sequence[float], size: int, random: np.random.Generator) -> Batch:
    """Crops drawn from several sets in these proportions: this is how Mixed is made."""
    picks = [(sets[k].arrays, random.integers(len(sets[k]))) for k in random.choice(len(sets), size, p=shares)]
    fields = [k for k, array in enumerate(sets[0].arrays) if array is not None]
    return Batch(*(np.stack([arrays[k][i] for arrays, i in picks]) for k in fields))  # type: ignore[index]
