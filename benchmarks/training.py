"""On the laptop run's Mixed set, two cores. PCK@0.15 is against people's keypoints on the validation photos.
Our head's time counts computing the backbone's features for every crop that it draws."""

import numpy as np
from timing import record, seconds

from rgbtdog_lib import StoredSet
from rgbtdog_lib.labels.metrics import mean
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.head import Head, backbone_features
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.scoring import against_labels
from rgbtdog_lib.learn.training import PGT_SHARE, train
from rgbtdog_lib.store.runs import Run

run = Run.start("laptop")


def row(network: Network, extra: float = 0.0) -> dict[str, float]:
    last, scores = network.notes["history"][-1], against_labels([network], run.need("dogs")["val"])
    loading = 100 * last["loading seconds"] / last["seconds"]
    return {
        "steps": last["step"],
        "seconds": last["seconds"] + extra,
        "loading, %": loading,
        "PCK": mean(scores["Avg"]),
    }


rows = {"hourglass": row(load_network(run.need("networks")["hourglass, Mixed"][0]))}
sets, shares = [StoredSet(run.need("training sets")[name]) for name in ("PGT", "Synth")], [PGT_SHARE, 1 - PGT_SHARE]
a_crop = seconds(lambda: backbone_features(np.zeros((8, Head.size, Head.size, 3), np.uint8)), 5) / 8
for steps in (*range(20, 40, 2), 80, 160):
    head = load_network(run.cached(train, Head, sets, shares, steps))
    rows[f"our head, {steps} steps"] = found = row(head, 10 * steps * a_crop)
    if found["PCK"] >= rows["hourglass"]["PCK"]:
        break
record("training", __doc__, rows)
