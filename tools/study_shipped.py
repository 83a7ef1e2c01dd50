"""How good are the networks that ship? One of the studies, scored on test photos."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from rgbtdog_lib.datasets.examples import StoredSet
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.collection import COARSE
from rgbtdog_lib.labels.metrics import class_iou, mean, mean_iou, pck
from rgbtdog_lib.learn import scoring
from rgbtdog_lib.learn.base import Network, at_once
from rgbtdog_lib.learn.baseline import AverageDog
from rgbtdog_lib.learn.networks import NETWORKS, load_network
from rgbtdog_lib.store.runs import Run


def _pgt(run: Run, split: str, guesses: bool) -> StoredSet:
    fits = run.cached(fit_all, photos_of(run).of_split(split), Settings())
    return StoredSet(run.cached(write_pgt, fits, guesses=guesses))


def _column(run: Run, network: Network) -> dict[str, float]:
    photos, networks = photos_of(run), [network]
    dogs, more = photos.of_split("test"), photos.sample("test")
    pets, pascal = photos.pet_masks("test"), photos.pascal_parts()
    pgt = _pgt(run, "test", guesses=True)
    calls = [
        partial(scoring.through_fits, networks, dogs + more, Settings()),
        partial(scoring.against_labels, networks, dogs),
        partial(scoring.against_labels, networks, more),
        partial(scoring.against_fits, networks, pgt),
        partial(scoring.against_masks, networks, pets),
        partial(scoring.against_parts, networks, pascal),
    ]
    in_3d, on_dogs, on_more, on_fits, on_pets, on_pascal = run.cached_together(calls, "scoring", at_once())
    per_dog = {
        "PCK@0.15, test dogs": on_dogs["Avg"],
        "PCK@0.15, more StanfordExtra dogs": on_more["Avg"],
        "PCK@0.15, their tails": on_more["Tail"],
        "PCK@0.15 of the 3D dog, both sets": pck(in_3d, dogs + more),
        "silhouette IoU, test dogs": on_dogs["IoU"],
        "silhouette IoU, Oxford-IIIT pets": on_pets,
    }
    column = {f"{name} ({np.isfinite(values).sum()})": mean(values) for name, values in per_dog.items()}
    for part, iou in zip(COARSE[1:], class_iou(on_pascal)[1:]):
        column[f"PASCAL-Part IoU, {part} ({len(pascal)})"] = iou
    column[f"Table 2's PCK, against our fits ({len(pgt)})"] = 100 * on_fits["joint hits"].mean()
    column[f"Table 3's part IoU, against our fits ({len(pgt)})"] = mean_iou(on_fits["overlaps"])
    return column


def shipped(run: Run) -> dict[str, dict[str, float]]:
    """The shipped networks on real test photos, given each dog's true box. Brackets have the counts, and the start of
    each network's hash. People labelled all but the last two rows, whose truth is model-labelled. The 3D dog is fitted
    to the network's answer alone."""
    networks = {f"{network.config['kind']} ({network.hash[:8]})": network for network in map(load_network, NETWORKS)}
    networks["the average dog"] = AverageDog(_pgt(run, "train", guesses=False))
    columns = {name: _column(run, network) for name, network in networks.items()}
    return pd.DataFrame(columns).to_dict("index")
