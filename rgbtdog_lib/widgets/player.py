"""Play a clip on any build."""

from __future__ import annotations

from typing import Any

import ipywidgets as widgets
import numpy as np

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.report.pictures import film_strip
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, choice

RATE = 12  # pictures a second
FIRST = RATE // 2  # the picture that it opens on: at a clip's very start, its speed and so its gait are unsure
NAMED_FROM = 0.15  # of a clip's frames, that a motion must fill to be in its name


def _doing(clip: Clip) -> str:
    """Such as `walk, sit: 12 s`."""
    shares = np.bincount(clip.motions) / len(clip)
    motions = [MOTIONS[motion] for motion in dict.fromkeys(clip.motions.tolist()) if shares[motion] > NAMED_FROM]
    return f"{', '.join(motions)}: {len(clip) / clip.fps:.0f} s"


def clip_player(clips: list[Clip]) -> Explorer:
    """Any of these clips at its own speed, on any authored build."""
    named = dict(sorted((f"{_doing(clip)} (no. {number})", clip) for number, clip in enumerate(clips, 1)))

    def draw(moment: int, clip: str, breed: str) -> tuple[Picture, str]:
        chosen = named[clip]
        frame = min(round(moment / RATE * chosen.fps), len(chosen) - 1)
        (picture,) = film_strip([chosen.dog(frame, Dog.of_breed(breed))], authored_coat(BREEDS[breed].coat), 420)
        return picture, f"{chosen.source}, {frame / chosen.fps:.1f} s: {MOTIONS[chosen.motions[frame]]}"

    first = next((name for name in named if name.startswith("trot")), None)
    moment, menu = widgets.IntSlider(FIRST, readout=False), choice(named, first)
    play = widgets.Play(FIRST, interval=1000 // RATE)
    widgets.jslink((play, "value"), (moment, "value"))

    def fit_to_clip(change: Any = None) -> None:
        play.max = moment.max = int(len(named[menu.value]) / named[menu.value].fps * RATE)

    menu.observe(fit_to_clip, "value")
    fit_to_clip()
    explorer = Explorer(draw, moment=moment, clip=menu, breed=choice(BREEDS, "labrador"))
    explorer.panel.children = (play, *explorer.panel.children)
    return explorer
