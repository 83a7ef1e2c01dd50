"""Named keypoints on a photo, to drag."""

from __future__ import annotations

import base64

import anywidget
import traitlets

from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.report.pictures import keypoint_colour
from rgbtdog_lib.store.images import Picture, jpeg


class KeypointEditor(anywidget.AnyWidget):
    """Dragging a point chooses it and sets `moved`. A click elsewhere places the `chosen` one if it is missing."""

    _esm = """
    function render({model, el}) {
      const add = (parent, tag, attributes) => {
        const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
        for (const name in attributes) made.setAttribute(name, attributes[name]);
        return made;
      };
      const svg = add(el, "svg", {style: "width:min(100%,640px);max-height:520px;touch-action:none;user-select:none"});
      const photo = add(svg, "image", {}), marks = add(svg, "g", {});
      const place = event => {
        const {x, y} = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
        const [width, height] = model.get("size");
        return [Math.min(Math.max(x, 0), width - 1), Math.min(Math.max(y, 0), height - 1)];
      };
      const tell = (name, value) => { model.set(name, value); model.save_changes(); };
      let dragged = null;  // where the chosen point is while it is held

      function draw() {
        const [width, height] = model.get("size"), unit = Math.max(width, height) / 100;
        svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
        marks.replaceChildren();
        for (const [name, {xy, colour}] of Object.entries(model.get("points"))) {
          const isChosen = name == model.get("chosen"), [cx, cy] = isChosen && dragged?.length ? dragged : xy;
          const dot = add(marks, "circle", {cx, cy, r: unit * (isChosen ? 1.8 : 1.2), fill: colour, cursor: "grab",
            stroke: isChosen ? "white" : "black", "stroke-width": unit * (isChosen ? 0.6 : 0.2), "data-name": name});
          add(dot, "title", {}).textContent = name.replaceAll("_", " ");
          if (isChosen) add(marks, "text", {x: cx, y: cy - 3 * unit, "font-size": 3.5 * unit, "text-anchor": "middle",
            fill: "white", stroke: "black", "stroke-width": 0.7 * unit, "paint-order": "stroke",
            "pointer-events": "none",
          }).textContent = dot.textContent;
        }
      }
      svg.onpointerdown = event => {
        const name = event.target.dataset.name, chosen = model.get("chosen");
        if (name) {
          dragged = [];
          svg.setPointerCapture(event.pointerId);
          tell("chosen", name);
        } else if (chosen && !(chosen in model.get("points"))) tell("moved", [chosen, ...place(event)]);
      };
      svg.onpointermove = event => { if (dragged) { dragged = place(event); draw(); } };
      svg.onpointerup = () => {
        if (dragged?.length) tell("moved", [model.get("chosen"), ...dragged]);
        dragged = null;
      };
      const showPhoto = () => photo.setAttribute("href", model.get("photo"));
      model.on("change:photo", showPhoto);
      for (const name of ["size", "points", "chosen"]) model.on(`change:${name}`, draw);
      showPhoto();
      draw();
    }
    export default {render};
    """
    photo = traitlets.Unicode().tag(sync=True)
    size = traitlets.Any([1, 1]).tag(sync=True)  # width and height, in pixels
    points = traitlets.Any({}).tag(sync=True)
    chosen = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    moved = traitlets.Any(None).tag(sync=True)  # a name, x and y

    def show(self, photo: Picture, labels: LabelledDog) -> None:
        """The labels that are visible."""
        self.photo = f"data:image/jpeg;base64,{base64.b64encode(jpeg(photo)).decode()}"
        self.size = list(photo.shape[1::-1])
        rows = zip(labels.layout.keypoints, labels.xy.tolist(), labels.visible)
        self.points = {name: {"xy": xy, "colour": keypoint_colour(name)} for name, xy, visible in rows if visible}
