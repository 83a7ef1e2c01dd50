"""Draw Synth samples, with every label layer."""

from __future__ import annotations

import ipywidgets as widgets

from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.report.pictures import label_layers, tiled
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.widgets.explorer import Explorer, slider


def synth_explorer(sources: Sources) -> Explorer:
    """Any sample, with the ingredients that are ticked."""

    def draw(sample: int, **ingredients: bool) -> tuple[Picture, str]:
        drawn = draw_sample(sources, sample, size=200, use=tuple(name for name, on in ingredients.items() if on))
        line = (
            "A rendered dog, its joints, parts, silhouette and depth. With nothing ticked, this is the paper's recipe."
        )
        return tiled(label_layers(drawn.image, drawn.labels)), line

    return Explorer(draw, sample=slider(0, 500, 2), **{name: widgets.Checkbox(True) for name in INGREDIENTS})
