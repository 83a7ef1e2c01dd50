"""Step through a fit, with terms switched on and off."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import ipywidgets as widgets

from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.fit.settings import TERMS, Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.report.pictures import fit_panels, tiled
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider


def fit_explorer(dogs: list[LabelledDog], settings: Settings) -> Explorer:
    """Each dog is fitted when it is first chosen, and again for each choice of terms."""

    @lru_cache(maxsize=32)
    def fitted(index: int, off: tuple[str, ...]) -> tuple[Fit, Picture]:
        return fit_dog(dogs[index], replace(settings, off=(*settings.off, *off))), dogs[index].picture()

    def draw(progress: float, dog: int, **terms: bool) -> tuple[Picture, str]:
        fit, photo = fitted(dog, tuple(term for term, on in terms.items() if not on))
        step = round(progress * (len(fit.steps) - 1))
        line = f"Step {step} of {len(fit.steps) - 1}."
        line += f" In the end: PCK {fit.pck:.0f}, IoU {fit.iou:.0f}, {fit.reason or 'accepted'}."
        return tiled(fit_panels(fit, photo, 256, step)), line

    boxes = {term: widgets.Checkbox(True) for term in TERMS if settings.uses(term)}
    return Explorer(draw, progress=slider(0.0, 1.0, 1.0), dog=slider(0, len(dogs) - 1), **boxes)
