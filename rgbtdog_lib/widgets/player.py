"""Play a clip on any build."""

from __future__ import annotations

import ipywidgets as widgets

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.coat.pca import authored_coat
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.report.pictures import film_strip
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, choice, slider

POSITIONS, FIRST = 200, 90  # of the slider


def clip_player(clips: list[Clip]) -> Explorer:
    """Any of these clips, on any authored build."""
    named = {clip.name: clip for clip in clips}

    def draw(progress: int, clip: str, breed: str) -> tuple[Picture, str]:
        chosen = named[clip]
        frame = progress * (len(chosen) - 1) // POSITIONS
        (picture,) = film_strip([chosen.dog(frame, Dog.of_breed(breed))], authored_coat(BREEDS[breed].coat), 420)
        return picture, f"{chosen.source}, {frame / chosen.fps:.1f} s: {MOTIONS[chosen.motions[frame]]}"

    explorer = Explorer(
        draw,
        progress=slider(0, POSITIONS, FIRST),
        clip=choice(named, list(named)[len(named) // 6]),
        breed=choice(BREEDS, "labrador"),
    )
    play = widgets.Play(FIRST, max=POSITIONS, interval=60)
    widgets.jslink((play, "value"), (explorer.controls["progress"], "value"))
    explorer.children = (play, *explorer.children)
    return explorer
