"""Browse a network's predictions, from the worst to the best."""

from __future__ import annotations

import numpy as np

from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.metrics import landmark_hits, pck
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.prediction import predict
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.report.pictures import tiled, with_keypoints, with_parts
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider

MOST_DOGS = 100  # which take some twenty seconds to predict


def results_explorer(networks: list[Network], dogs: list[LabelledDog]) -> Explorer:
    """The first of these dogs, ranked by their PCK."""
    seen = []
    for dog in dogs[:MOST_DOGS]:
        photo, window = dog.picture(), Window.around(dog.extent, 256)
        found = predict(networks, photo, dog.extent)
        xy = found.keypoints[dog.layout.indices]
        score = np.nan_to_num(pck([landmark_hits(xy, dog)], [dog])[0])
        seen.append((score, dog, window.shown(photo), window.xy(dog.xy), window.xy(xy), window(found.parts)))
    seen.sort(key=lambda item: item[0])

    def draw(rank: int) -> tuple[Picture, str]:
        score, dog, picture, labelled, predicted, parts = seen[rank]
        marked = [with_keypoints(picture, xy, dog.visible, dog.layout) for xy in (labelled, predicted)]
        line = f"Labels, prediction, parts. PCK {score:.0f}; rank 0 is the worst."
        return tiled([*marked, with_parts(picture, parts)]), line

    return Explorer(draw, rank=slider(0, len(seen) - 1, len(seen) // 2))
