"""Upload a photo, correct the predicted keypoints by clicking, and download the 3D dog."""

from __future__ import annotations

import base64
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets
import numpy as np
from ipympl.backend_nbagg import Canvas, FigureManager
from matplotlib.figure import Figure
from PIL import Image

from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.fit.batch import ASSUMED_HEIGHT
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import fit_dog
from rgbtdog_lib.labels.layouts import LANDMARKS, STANFORD
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.learn.detector import find_dogs
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import Prediction, predict, predict_cropped
from rgbtdog_lib.report.figurine import Figurine, stood_up
from rgbtdog_lib.report.gltf import glb
from rgbtdog_lib.report.pictures import fit_panels, keypoint_colour, on_stage, tiled
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.images import Picture, photo_zoom, read_photo
from rgbtdog_lib.widgets.explorer import Explorer, slider

LONGEST = 900  # pixels that are kept of an upload: more than the networks can use


class YourDog(Explorer):
    """Opens on `photo`, with `networks`. An upload uses the detector and our head, which download once."""

    def __init__(self, photo: Picture, networks: list[Network]) -> None:
        self.upload = widgets.FileUpload(accept="image/*", description="Your photo")
        self.keypoint = widgets.Dropdown(options=LANDMARKS, value="nose", description="click to place")
        self.keypoint.style.description_width = "initial"
        hide, prepare = (widgets.Button(description="It cannot be seen"), widgets.Button(description="Make the GLB"))
        self.link, self.canvas = widgets.HTML(), Canvas(Figure((5, 4)))
        FigureManager(self.canvas, 0)
        self.canvas.toolbar_visible = self.canvas.header_visible = self.canvas.footer_visible = False
        self.axes = self.canvas.figure.add_axes((0, 0, 1, 1))
        self.guesser = Guesser.load()
        self._take(photo, predict_cropped(networks, photo))
        super().__init__(self._views, turn=slider(-180, 180, 50))
        self.upload.observe(self._uploaded, "value")
        self.canvas.mpl_connect("button_press_event", self._clicked)
        hide.on_click(lambda _: self._place(None))
        prepare.on_click(self._offer)
        tools = widgets.Box([self.upload, self.keypoint, hide, prepare, self.link], layout={"flex_flow": "row wrap"})
        self.children: tuple = (tools, self.canvas, *self.children)

    def _take(self, photo: Picture, found: Prediction, zoom: float | None = None) -> None:
        self.photo = photo
        self.labels = found.labels("your photo", STANFORD).but(zoom=zoom)
        self.impression = found.impression(self.guesser)
        self._refit()

    def _refit(self) -> None:
        self.axes.clear()
        self.axes.imshow(self.photo, extent=(0, self.photo.shape[1], len(self.photo), 0))
        colours = [keypoint_colour(name) for name in np.array(LANDMARKS)[self.labels.visible]]
        self.axes.scatter(*self.labels.xy[self.labels.visible].T, c=colours, edgecolors="black")
        self.axes.axis("off")
        self.canvas.draw_idle()
        self.link.value, self.fit = "", None
        try:
            self.fit = fit_dog(self.labels, impression=self.impression).with_height(ASSUMED_HEIGHT)
            self.coat = lift_coat(self.fit, self.photo)
            _, self.overlay, _ = fit_panels(self.fit, self.photo, 320)
            self.message = (
                f"Doubtful: {self.fit.reason}." if self.fit.reason else "The fit, and the 3D dog in its own coat."
            )
        except InputError as error:
            self.message = f"{error}. Click to place more."

    def _views(self, turn: int) -> tuple[Picture, str]:
        if self.fit is None:
            return np.full((8, 8, 3), 255, np.uint8), self.message
        dog, _ = stood_up(self.fit)
        return tiled([self.overlay, on_stage(dog, self.coat, np.radians(turn), 320)]), self.message

    def _place(self, xy: tuple[float, float] | None) -> None:
        points, visible = self.labels.xy.copy(), self.labels.visible.copy()
        points[self.keypoint.index], visible[self.keypoint.index] = xy or (0, 0), xy is not None
        self.labels = self.labels.but(xy=points, visible=visible)
        self._refit()
        self.redraw()

    def _clicked(self, click: Any) -> None:
        if click.inaxes:
            self._place((click.xdata, click.ydata))

    def _uploaded(self, change: Any) -> None:
        self.caption.value = "Looking for the dog. The first time, this downloads two models."
        try:
            with TemporaryDirectory() as folder:
                (path := Path(folder) / "photo").write_bytes(change["new"][0]["content"])
                image, zoom = Image.fromarray(read_photo(path)), photo_zoom(path)
            image.thumbnail((LONGEST, LONGEST))
            photo = np.array(image)
            if not (found := find_dogs(photo)):
                raise InputError("No dog found in that photo")
            dog = predict([load_network()], photo, found[0][0])
        except InputError as error:
            self.caption.value = str(error).replace(str(path), change["new"][0]["name"])
            return
        self._take(photo, dog, zoom)
        self.redraw()

    def _offer(self, button: Any) -> None:
        if self.fit:
            dog, viewpoint = stood_up(self.fit)
            data = glb(Figurine(dog, to_atlas(self.coat, dog.body), viewpoint, from_photos=True))
            address = f"data:model/gltf-binary;base64,{base64.b64encode(data).decode()}"
            self.link.value = f'<a download="dog.glb" href="{address}"><u>Download dog.glb</u></a>'
