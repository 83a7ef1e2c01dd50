"""Controls beside a picture that redraws when they change."""

from __future__ import annotations

import base64
import html
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
from IPython.display import HTML, DisplayHandle, display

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


def button(text: str, action: Callable[[], Any]) -> widgets.Widget:
    """One that does this."""
    made = widgets.Button(description=text)
    made.on_click(lambda _: action())
    return made


class Panel(widgets.Box):
    """Controls that say what they need, where no kernel is running."""

    def __repr__(self) -> str:
        return "Run this cell in JupyterLab to get its controls."


class Explorer:
    """`draw` takes each control's value by its name, and returns a picture and a line about it.

    The picture is an ordinary output, and no widget, so that a saved notebook and the book keep it.
    """

    def __init__(self, draw: Callable[..., tuple[Picture, str]], **controls: widgets.Widget) -> None:
        self.draw, self.controls = draw, controls
        self.outputs: list[DisplayHandle] = []
        self.firsts = {control: control.value for control in controls.values()}
        for name, control in controls.items():
            control.description = name.replace("_", " ")
            control.style.description_width = "initial" if isinstance(control, widgets.Checkbox) else "9em"
            control.observe(self.redraw, "value")
        self.panel = Panel([*controls.values(), button("Reset", self.reset)], layout={"flex_flow": "row wrap"})
        self.panel.add_class("rgbtdog-controls")
        self.redraw()

    def reset(self) -> None:
        """Put every control back."""
        for control, value in self.firsts.items():
            control.value = value

    def redraw(self, change: Any = None) -> None:
        """From the controls as they are now."""
        with one_thread():
            self.picture, caption = self.draw(**{name: control.value for name, control in self.controls.items()})
        self.say(caption)

    def say(self, caption: str) -> None:
        """Change the line under the picture."""
        source, text = base64.b64encode(jpeg(self.picture)).decode(), html.escape(caption)
        height, width, _ = self.picture.shape
        self.caption = caption
        self.figure = HTML(
            '<figure class="rgbtdog-picture tex2jax_ignore" style="margin:0">'
            f'<img src="data:image/jpeg;base64,{source}"'
            f' alt="{text}" width="{width}" height="{height}" decoding="sync" style="max-width:100%;height:auto">'
            f"<figcaption>{text}</figcaption></figure>"
        )
        for output in self.outputs:
            output.update(self.figure)

    def _ipython_display_(self) -> None:
        display(self.panel)
        self.outputs.append(display(self.figure, display_id=True))
