"""Train the two shipped priors: python tools/build_priors.py DATA

The captured one is the laptop profile's, and is for non-commercial use only.
"""

from __future__ import annotations

import sys
from pathlib import Path

from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.vae import train_prior
from rgbtdog_lib.store.files import ASSETS
from rgbtdog_lib.store.runs import Run

if __name__ == "__main__":
    Run.start("laptop", sys.argv[1], Path(__file__).parents[1]).need("prior").save(ASSETS / "prior_captured.npz")
    train_prior(authored_clips(), 2000)[0].save(ASSETS / "prior_authored.npz")
