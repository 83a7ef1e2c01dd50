"""Train the two shipped priors: python tools/build_priors.py DATA

The captured one is notebook 03's at the laptop profile, and is for non-commercial use only.
"""

from __future__ import annotations

import sys
from pathlib import Path

from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.motion.vae import train_prior
from rgbtdog_lib.motion.variety import held_out
from rgbtdog_lib.store.files import ASSETS
from rgbtdog_lib.store.profiles import PROFILES
from rgbtdog_lib.store.sources import captured_dogs

if __name__ == "__main__":
    steps = PROFILES["laptop"].prior_steps
    captured, _ = retarget_all(captured_dogs(Path(sys.argv[1])))
    train_prior(held_out(captured)[0], steps)[0].save(ASSETS / "prior_captured.npz")
    train_prior(authored_clips(), steps // 3)[0].save(ASSETS / "prior_authored.npz")
