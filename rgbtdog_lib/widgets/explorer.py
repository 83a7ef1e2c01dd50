"""Controls beside a picture that redraws when they change."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from rgbtdog_lib.store.images import Picture, jpeg
from rgbtdog_lib.store.parallel import one_thread


def slider(low: float, high: float, value: float = 0.0) -> widgets.Widget:
    """Of whole numbers, if `high` is one."""
    if isinstance(high, int):
        return widgets.IntSlider(int(value), min=low, max=high)
    return widgets.FloatSlider(value, min=low, max=high, step=0.05)


def choice(options: Any, value: Any = None) -> widgets.Widget:
    """A menu that starts on `value`, or on its first option."""
    return widgets.Dropdown(options=list(options), value=value or next(iter(options)))


class Explorer(widgets.VBox):
    """`draw` takes each control's value by its name, and returns a picture and a line about it."""

    def __init__(self, draw: Callable[..., tuple[Picture, str]], **controls: widgets.Widget) -> None:
        self.draw, self.controls = draw, controls
        self.picture = widgets.Image(format="jpeg", layout={"max_width": "100%"})
        self.caption = widgets.Label()
        for name, control in controls.items():
            control.description = name.replace("_", " ")
            control.style.description_width = "initial" if isinstance(control, widgets.Checkbox) else "7em"
            control.observe(self.redraw, "value")
        panel = widgets.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([panel, self.picture, self.caption], layout={"align_items": "flex-start"})
        self.add_class("rgbtdog-explorer")
        self.redraw()

    def redraw(self, change: Any = None) -> None:
        """From the controls as they are now."""
        with one_thread():
            picture, self.caption.value = self.draw(**{name: control.value for name, control in self.controls.items()})
        self.picture.value = jpeg(picture)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where no kernel is running, readers get the picture as a still."""
        return super()._repr_mimebundle_(**options) | {
            "image/jpeg": base64.b64encode(self.picture.value).decode(),
            "text/plain": self.caption.value,
        }
