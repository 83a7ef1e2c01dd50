"""What are model-labelled photos worth? One of the studies."""

from __future__ import annotations

from copy import copy
from functools import partial

from build_hourglass import DECAYING, SHARES, training_sets

from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.labels.metrics import mean
from rgbtdog_lib.learn import scoring
from rgbtdog_lib.learn.base import at_once
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.store.runs import Run

COUNTS, STEPS = (0, 100, 1000, None), 2000  # None is all of them


def self_training(run: Run) -> dict[int, dict[str, float]]:
    """The hourglass, 2,000 steps at a decaying rate, one seed. 70% of its crops are model-labelled photos, if there are
    any, and the rest rich Synth and PGT. Scored against people's labels on the validation photos. The teacher learned
    from Synth, so this is self-training: it cannot say what Synth is worth beside as many people's labels."""
    photos, (large, *others) = photos_of(run), training_sets(run)
    without = [share / sum(SHARES[1:]) for share in SHARES[1:]]
    calls = {}
    for count in COUNTS:
        some = copy(large)
        some.items = large.items[:count]
        sets, shares = ([some, *others], SHARES) if len(some) else (others, without)
        calls[len(some)] = partial(train, DECAYING, sets, shares, STEPS)

    rows = {}
    for count, file in zip(calls, run.cached_together(list(calls.values()), "training", at_once())):
        network = [load_network(file)]
        rows[count] = {
            "PCK@0.15: 40 StanfordExtra dogs": mean(scoring.against_labels(network, photos.sample("val"))["Avg"]),
            "PCK@0.15: 37 Animal-Pose dogs": mean(scoring.against_labels(network, photos.of_split("val"))["Avg"]),
            "silhouette IoU: 10 pets": mean(scoring.against_masks(network, photos.pet_masks("val"))),
        }
    return rows
