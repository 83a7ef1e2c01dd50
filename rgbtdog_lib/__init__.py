"""RGBT-Dog: an open 3D dog model with a learned pose prior. Names load on first use, so imports are quick."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Body": "body.template",
    "Dog": "body.dog",
    "DogModel": "model",
    "CoatSpace": "coat.pca",
    "authored_coat": "coat.pca",
    "Camera": "render.camera",
    "framed": "render.camera",
    "view": "render.camera",
    "portrait": "render.renderer",
    "PosePrior": "motion.prior",
    "PoseVAE": "motion.vae",
    "read_clip": "motion.retarget",
    "read_labels": "labels.readers",
    "Settings": "fit.settings",
    "fit_dog": "fit.fitting",
    "StoredSet": "datasets.examples",
    "LiveSet": "datasets.examples",
    "InputError": "store.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
