"""The last step of building either shipped network."""

from __future__ import annotations

from pathlib import Path

from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.scoring import calibration
from rgbtdog_lib.store.files import ASSETS
from rgbtdog_lib.store.runs import Run


def ship_network(run: Run, file: Path, mix: str) -> None:
    """Put it among the assets, calibrated on the validation photos, with notes of what it was trained on."""
    network, photos = load_network(file), photos_of(run)
    network.notes |= {
        "trained on": f"{mix}, {run.source}",
        "prior": Settings().prior.hash,
        "licence": "non-commercial, as its data is",
        "calibration": calibration(network, photos.of_split("val") + photos.sample("val")),
    }
    network.save(ASSETS / f"network_{network.config['kind']}.npz")
