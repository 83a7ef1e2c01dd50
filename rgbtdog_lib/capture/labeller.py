"""How `predict` labels a dog, in a photo or in a frame."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.fit.batch import assumptions, height_or_assumed
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, THE_JOINTS, layout_named
from rgbtdog_lib.labels.records import Record, annotation, listed, write_coco
from rgbtdog_lib.learn.base import TASKS, Network
from rgbtdog_lib.learn.detector import detector, find_dogs
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import (
    SURE,
    Prediction,
    is_convincing,
    predict_many,
    predict_many_cropped,
)
from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import read_json
from rgbtdog_lib.store.images import Picture, write_image

PER_PHOTO = 100  # DETR's most; annotation ids are 100 x the picture's id, plus the dog's place in it


@dataclass(frozen=True)
class Labeller:
    """Make one with `Labeller.of`."""

    network: Network
    layout: str | None  # whose keypoints are given too
    cropped: bool  # each picture is one dog
    settings: Settings | None  # of the fit, if there is one
    guesser: Guesser | None  # likewise
    given_height: float | None  # metres at the withers

    @staticmethod
    def of(
        weights: Path | str = "head",
        layout: str | None = None,
        cropped: bool = False,
        fit: bool = False,
        height: float | None = None,
        settings: Settings | None = None,
    ) -> Labeller:
        """From the command's options, which are checked."""
        network = load_network(weights)
        layout_named(layout or "rgbtdog")
        height_or_assumed(height)
        if network.tasks != TASKS:
            raise InputError(f"{weights}: was trained for {network.tasks[0]} alone")
        if height is not None and not fit:
            raise InputError("--height needs --fit")
        guesser = Guesser.load() if fit and isinstance(network, Head) else None
        return Labeller(network, layout, cropped, (settings or Settings()) if fit else None, guesser, height)

    @property
    def height(self) -> float:
        """That, or the assumed one."""
        return height_or_assumed(self.given_height)

    @property
    def inputs(self) -> Record:
        """What a job's result depends on."""
        inputs = {"weights": self.network.hash, "layout": self.layout, "cropped": self.cropped}
        prior = self.settings.prior.hash if self.settings else None
        return inputs | {"fit": bool(self.settings), "height": self.given_height, "prior": prior}

    def fetch_models(self) -> None:
        """So that a missing one is named before anything is written."""
        predict_many([self.network], [np.zeros((1, 1, 3), np.uint8)], [np.array([0, 0, 1, 1])], careful=False)
        if not self.cropped:
            detector()

    def find(self, photos: list[Picture]) -> list[list[tuple[Prediction, float]]]:
        """The dogs of each photo, with their scores from 0 to 1."""
        if self.cropped:
            dogs = predict_many_cropped([self.network], photos)
            scored = [(dog, float(dog.confidence[THE_JOINTS].mean())) for dog in dogs]
            return [[(dog, score)] if is_convincing(self.network, dog) else [] for dog, score in scored]
        detections = [find_dogs(photo) for photo in photos]
        their_photos = [photo for photo, found in zip(photos, detections) for _ in found]
        predictions = iter(
            predict_many([self.network], their_photos, [box for found in detections for box, _ in found])
        )
        return [[(next(predictions), score) for _, score in found] for found in detections]

    def record(self, dog: Prediction, score: float, number: int, image: int, out: Path) -> Record:
        """One dog's annotation, without its fit. Its part map goes into `out`."""
        parts_file = f"parts/{number:06d}.png"
        write_image(out / parts_file, dog.parts)
        confidence = dog.confidence[THE_JOINTS]
        record = annotation(number, image, dog.joints, confidence > SURE, dog.parts > 0)
        record |= {"parts_file": parts_file, "score": round(score, 4), "keypoint_scores": listed(confidence, 3)}
        if self.layout:
            record["source_keypoints"] = listed(dog.keypoints[layout_named(self.layout).indices])
        return record

    def write(self, out: Path, chunks: list[Path], images: Path, **more: Any) -> None:
        """Join the JSON files `chunks` into `out`/annotations.json, whose file names start from `images`."""
        info: Record = {"description": "Model-labelled: a network's predictions", "network": self.network.hash}
        if self.settings:
            info |= {"prior": self.settings.prior.hash, "assumed": assumptions(self.settings, self.given_height)}
        if self.guesser:
            info["guesser"] = self.guesser.hash
        write_coco(out, map(read_json, chunks), JOINT_LAYOUT, Body.load(), images, **info, **more)
