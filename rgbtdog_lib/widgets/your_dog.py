"""Upload a photo, correct the predicted keypoints by dragging, and download the 3D dog."""

from __future__ import annotations

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
from PIL import Image

from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.labels.layouts import LANDMARKS, STANFORD
from rgbtdog_lib.labels.regions import guessed_regions
from rgbtdog_lib.report.figurine import Figurine, stood_up
from rgbtdog_lib.report.gltf import glb
from rgbtdog_lib.report.pictures import fit_panels, on_stage, tiled
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import Picture, photo_zoom, read_photo
from rgbtdog_lib.widgets.explorer import Explorer, button, slider
from rgbtdog_lib.widgets.keypoints import KeypointEditor
from rgbtdog_lib.widgets.upload import Upload

LONGEST = 900  # pixels that are kept of an upload: more than the networks can use
SIZE = 320  # pixels on a side of each view


class YourDog(Explorer):
    """Opens on an `example` of one dog, which the caption calls `about`. Uploads are kept below `folder`."""

    def __init__(self, example: Path, about: str, labeller: Labeller, folder: Path) -> None:
        self.labeller = labeller
        self.editor, self.link = KeypointEditor(), widgets.HTML()
        self.dog = widgets.Dropdown(description="dog")
        self.keypoint = widgets.Dropdown(options=LANDMARKS, value=None, description="keypoint")
        self.upload = Upload("Your photo:", folder)
        self._open(example, about, replace(labeller, cropped=True))
        super().__init__(self._views, turn=slider(-180, 180, 50))

        widgets.link((self.keypoint, "value"), (self.editor, "chosen"))
        self.upload.observe(self._uploaded, "files")
        self.editor.observe(self._moved, "moved")
        self.dog.observe(self._chosen, "value")
        actions = {"It cannot be seen": self._hide, "Undo": self._undo, "Make the GLB": self._offer}
        tools = [self.dog, self.keypoint, *(button(*each) for each in actions.items()), self.link]
        self.editor.layout.width = self.upload.layout.width = "100%"
        self.panel.children = (self.upload, self.editor, *tools, *self.panel.children)

    def _open(self, path: Path, about: str, labeller: Labeller) -> None:
        image = Image.fromarray(read_photo(path))
        image.thumbnail((LONGEST, LONGEST))
        (found,) = labeller.find([np.array(image)])
        if not found:
            raise InputError(f"{path}: no dog found")
        self.photo, self.about, self.zoom = np.array(image), about, photo_zoom(path)
        self.found = sorted((dog for dog, _ in found), key=lambda dog: dog.box[0])
        self.dog.value = None
        self.dog.options = [(f"{place + 1} of {len(found)}, from the left", place) for place in range(len(found))]
        self.dog.value = 0
        self._begin(0)

    def _begin(self, place: int) -> None:
        dog = self.found[place]
        self.impression = dog.impression(self.labeller.guesser)
        self.history: list[LabelledDog] = [dog.labels("your photo", STANFORD).but(zoom=self.zoom)]
        self._refit()

    def _refit(self) -> None:
        labels = self.history[-1]
        self.editor.show(self.photo, labels)
        self.link.value = ""
        self.fit: Fit | None = None
        try:
            self.fit = fit_dog(labels, impression=self.impression).with_height(self.labeller.height)
        except InputError as error:
            self.verdict = f"{error}. Choose a keypoint, and click to place it."
            return
        self.coat = lift_coat(self.fit, self.photo)
        self.overlay = fit_panels(self.fit, self.photo, SIZE)[1]
        self.verdict = f"Probably wrong: {self.fit.reason}." if self.fit.reason else "The fit, and the 3D dog."
        if guessed := guessed_regions(labels):
            self.verdict += f" Not seen, and so guessed: {', '.join(guessed)}."

    def _views(self, turn: int) -> tuple[Picture, str]:
        if self.fit is None:
            return np.full((8, 8, 3), 255, np.uint8), self.verdict
        standing = on_stage(stood_up(self.fit)[0], self.coat, np.radians(turn), SIZE)
        return tiled([self.overlay, standing]), f"{self.about} {self.verdict}"

    def _place(self, name: str, xy: list[float] | None) -> None:
        labels, slot = self.history[-1], LANDMARKS.index(name)
        points, visible = labels.xy.copy(), labels.visible.copy()
        points[slot], visible[slot] = xy or (0, 0), xy is not None
        self.history.append(labels.but(xy=points, visible=visible))
        self._refit()
        self.redraw()

    def _moved(self, change: Any) -> None:
        name, *xy = change["new"]
        self._place(name, xy)

    def _hide(self) -> None:
        if self.keypoint.value:
            self._place(self.keypoint.value, None)

    def _undo(self) -> None:
        self.history = self.history[:-1] or self.history
        self._refit()
        self.redraw()

    def _chosen(self, change: Any) -> None:
        if None not in (change["old"], change["new"]):  # else a photo is being opened
            self._begin(change["new"])
            self.redraw()

    def _uploaded(self, change: Any) -> None:
        (path,) = change["new"]
        self.say("Looking for the dog.")
        try:
            self._open(path, f"{path.name}.", self.labeller)
            self.redraw()
        except InputError as error:
            self.say(f"{str(error).replace(str(path), path.name)}. This is still the photo before.")

    def _offer(self) -> None:
        if self.fit:
            dog, viewpoint = stood_up(self.fit)
            data = glb(Figurine(dog, to_atlas(self.coat, dog.body), viewpoint, from_photos=True))
            address = f"data:model/gltf-binary;base64,{base64.b64encode(data).decode()}"
            self.link.value = f'<a download="dog.glb" href="{address}"><u>Download dog.glb</u></a>'
