"""The first run of each network that reaches a PCK@0.15 of 35 against people's keypoints on the validation photos.
Both try the same lengths, each a quarter longer than the last, on the laptop run's rich Mixed set and two cores. Our
head's time counts computing the backbone's features for every crop that it draws."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from timing import record, seconds

from rgbtdog_lib import StoredSet
from rgbtdog_lib.labels.metrics import mean
from rgbtdog_lib.learn.crops import CHUNK, cut_crops
from rgbtdog_lib.learn.head import Head, backbone_features
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.learn.scoring import against_labels
from rgbtdog_lib.learn.training import BATCH, PGT_SHARE, descend
from rgbtdog_lib.store.runs import Run

GOAL, LENGTHS = 35, [round(10 * 1.25**power) for power in range(30)]
run, rows = Run.start("laptop"), {}
sets, dogs = [StoredSet(run.need("training sets")[name]) for name in ("PGT", "rich")], run.need("dogs")["val"]
a_crop = seconds(lambda: backbone_features(np.zeros((CHUNK, Head.size, Head.size, 3), np.uint8)), 5) / CHUNK

for name, make in {"hourglass": Hourglass, "our head": Head}.items():
    crops = [run.cached(cut_crops, examples, make().size, make.prepared, run.seed) for examples in sets]
    with TemporaryDirectory() as folder:
        for steps in LENGTHS:
            torch.manual_seed(run.seed)
            network = make()
            # The hourglass's rate is constant, so a longer run is a shorter one resumed. The head's is not.
            checkpoint = Path(folder) / f"{steps if make is Head else 0}.npz"
            last = descend(network, crops, [PGT_SHARE, 1 - PGT_SHARE], steps, run.seed, checkpoint)[-1]
            score = mean(against_labels([network.eval()], dogs)["Avg"])
            if score >= GOAL:
                break
    took = last["seconds"] + (BATCH * steps * a_crop if make is Head else 0)
    rows[name] = {"steps": steps, "seconds": took, "PCK": score}
record("training", __doc__, rows)
