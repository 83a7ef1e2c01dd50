"""Train the shipped head: python tools/build_head.py DATA

It learns from rich Synth and from the PGT of the training photos, which SAM outlines where people did not. No other
head has a part in its labels, so `laptop` can take it as the teacher of the model-labelled set.
"""

from __future__ import annotations

import sys
from pathlib import Path

from shipping import ship_network

from rgbtdog_lib.datasets.examples import LiveSet, StoredSet
from rgbtdog_lib.datasets.gather import gather_sources
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.outlines import outlined
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.store.runs import Run

RENDERS, STEPS = 7000, 3000  # each render is then drawn about three times
PGT_SHARE = 0.25  # more than Mixed's 17%, since only photos can teach real fur

if __name__ == "__main__":
    run = Run.start("laptop", sys.argv[1], Path(__file__).parents[1])
    photos, settings = photos_of(run), Settings()
    masked = run.cached(outlined, photos.of_split("train"))
    pgt = StoredSet(run.cached(write_pgt, run.cached(fit_all, masked, settings)))
    synth = LiveSet(RENDERS, gather_sources(run.data))

    file = run.cached(train, Head, [pgt, synth], [PGT_SHARE, 1 - PGT_SHARE], STEPS, run.seed)
    ship_network(run, file, "Mixed (rich recipe) with SAM's masks")
