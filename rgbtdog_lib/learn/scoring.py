"""Score networks against our fits, as the paper does, and against what people labelled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.datasets.examples import StoredSet
from rgbtdog_lib.labels.collection import COARSE, TO_COARSE, Collection
from rgbtdog_lib.labels.labelled import LabelledDog, square_around
from rgbtdog_lib.labels.masks import box_of
from rgbtdog_lib.labels.metrics import LANDMARK_GROUPS, iou, joint_hits, landmark_hits, overlaps, pck
from rgbtdog_lib.learn.networks import Network
from rgbtdog_lib.learn.prediction import predict
from rgbtdog_lib.store.images import read_photo

Scores = dict[str, np.ndarray]  # one row a dog


def against_fits(networks: Sequence[Network], test: StoredSet) -> Scores:
    """For Tables 2 and 3."""
    rows = []
    for example in map(test.__getitem__, range(len(test))):
        found, truth = predict(networks, example.image, example.box), example.keypoints[:43]
        left, top, side = square_around(example.box)
        window = np.s_[max(int(top), 0) : int(top + side), max(int(left), 0) : int(left + side)]
        in_crop = (abs(truth - [left, top] - side / 2) < side / 2).all(1)
        rows.append(
            (joint_hits(found.keypoints[:43], truth), in_crop, overlaps(found.parts[window], example.parts[window]))
        )
    return dict(zip(("joint hits", "joint in crop", "overlaps"), map(np.array, zip(*rows))))


def against_labels(networks: Sequence[Network], photos: Collection, dogs: Sequence[LabelledDog]) -> Scores:
    """Each dog's PCK@0.15 in each column of Table 4, and its silhouette IoU or NaN."""
    hits, ious = [], []
    for dog in dogs:
        found = predict(networks, read_photo(photos.photos / dog.file_name), dog.extent)
        hits.append(landmark_hits(found.keypoints[dog.layout.indices], dog))
        ious.append(np.nan if dog.mask is None else 100 * iou(found.parts > 0, dog.mask))
    return {group: pck(hits, dogs, group) for group in LANDMARK_GROUPS} | {"IoU": np.array(ious)}


def against_masks(networks: Sequence[Network], photos: Collection, split: str) -> np.ndarray:
    """Silhouette IoU on each Oxford-IIIT Pet photo, leaving out the band that people did not classify."""
    ious = []
    for name, truth in photos.pet_masks(split):
        found = predict(networks, read_photo(photos.photos / name), box_of(truth > 0))
        ious.append(100 * iou((found.parts > 0) & (truth != UNKNOWN), truth == 1))
    return np.array(ious)


def against_parts(networks: Sequence[Network], photos: Collection) -> np.ndarray:
    """`overlaps` of the COARSE parts for each PASCAL-Part dog."""
    rows = []
    for name, truth in photos.pascal_parts():
        found = predict(networks, read_photo(photos.photos / name), box_of((truth > 0) & (truth != UNKNOWN)))
        rows.append(overlaps(TO_COARSE[found.parts], truth, len(COARSE)))
    return np.array(rows).reshape(-1, 2, len(COARSE))


def in_unknown(
    networks: Sequence[Network], photos: Collection, truths: Sequence[tuple[LabelledDog, np.ndarray]]
) -> np.ndarray:
    """For each masked dog and its PGT map: the percentage of unknown pixels on which the network
    agrees with people's mask. The fit, by definition, agrees on none."""
    rows = []
    for dog, parts in truths:
        found = predict(networks, read_photo(photos.photos / dog.file_name), dog.extent)
        rows.append(100 * ((found.parts > 0) == dog.mask)[parts == UNKNOWN].mean())
    return np.array(rows)
