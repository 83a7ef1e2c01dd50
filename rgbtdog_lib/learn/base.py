"""What every network must say for itself: its input, its losses, its optimiser, and how to read its output."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import psutil
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.learn.crops import Batch
from rgbtdog_lib.learn.heatmaps import Heatmaps, LabelMaps, PartMaps, Places, Weights
from rgbtdog_lib.learn.weights import Weighted
from rgbtdog_lib.store.files import save_arrays
from rgbtdog_lib.store.images import Picture

Images = UInt8[Tensor, "batch size size 3"]
Features = Float[Tensor, "batch patch 384"]

TASKS = ("keypoints", "parts")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# bfloat16 is several times faster where the processor has instructions for it, and far slower elsewhere.
HALF = DEVICE.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
IMAGENET_MEAN, IMAGENET_SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # RGB, of 255: what DINOv2 and DETR expect
# Adam forgets old gradients' sizes ten times sooner than by default, since our runs last only thousands of steps.
BETAS = (0.9, 0.99)
PEAK_RATE = 2e-3  # in the usual range for a small network
WARM_UP_STEPS, WARM_UP_SHARE = 40, 1 / 8  # whichever is shorter: transformers are usually warmed up
DECAY_SHARE = 2 / 3  # of the run, at its end, over which the rate falls to nothing
WORKER_BYTES = 3e9  # of memory, and of a GPU's: a worker with DINOv2 and DETR peaks under 2 GB


class Output(NamedTuple):
    """What one stack gives, before any softmax."""

    heatmaps: Heatmaps
    parts: PartMaps


class Targets(NamedTuple):
    """What it should give."""

    places: Places
    weights: Weights
    parts: LabelMaps
    outlines: LabelMaps


class Decoded(NamedTuple):
    """What an output means."""

    places: Places
    confidence: Weights  # 0 to 1
    chances: PartMaps  # of each class, adding up to 1
    features: Float[Tensor, "batch view patch 384"] | None = None  # a backbone's, of each crop and perhaps its mirror


def fastest_precision() -> Any:
    """A context in which a network runs in bfloat16, where that is faster."""
    return torch.autocast("cpu", torch.bfloat16, HALF)


def at_once() -> int:
    """How many workers may each run a network: one a core, as far as memory allows.

    Our networks are too small to keep several threads or a GPU busy, so side by side they finish sooner.
    """
    memory = psutil.virtual_memory().total
    if DEVICE.type == "cuda":
        memory = min(memory, torch.cuda.get_device_properties(DEVICE).total_memory)
    return int(np.clip(memory // WORKER_BYTES, 1, joblib.cpu_count()))


def scheduled(step: int, steps: int) -> float:
    """A learning rate that warms up, holds, and decays."""
    warming = (step + 1) / min(WARM_UP_STEPS, WARM_UP_SHARE * steps)
    decaying = (1 - step / steps) / DECAY_SHARE
    return PEAK_RATE * min(warming, 1, decaying)


def normalised(images: Images) -> Float[Tensor, "batch 3 size size"]:
    """With about zero mean and unit spread, and the channels first."""
    mean, spread = torch.tensor([IMAGENET_MEAN, IMAGENET_SPREAD], device=images.device)
    return ((images - mean) / spread).permute(0, 3, 1, 2)


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """With batch normalisation and a ReLU after it."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(Weighted):
    """`forward` takes a batch's images, and its features if `prepared` adds any. It gives an `Output` a stack."""

    size: int  # of its square input, in pixels
    tasks: tuple[str, ...] = TASKS
    task_weights: dict[str, float]
    # The slope and intercept that turn the logit of a heatmap's strength into that of a keypoint being right, by
    # Table 4's measure. A file may have its own, from `scoring.calibration`; the class's suit a usual run.
    calibration: tuple[float, float]
    # The chance that its surest landmarks must pass, where no detector has seen a dog. 0 leaves that to the silhouette.
    convincing: float = 0.0
    config: dict[str, Any]  # its name under "kind", and the arguments that build it again
    notes: dict[str, Any]  # what it was trained on, and how that went

    @staticmethod
    def prepared(batch: Batch) -> Batch:
        """What can be done to each crop once, before training."""
        return batch

    def varied(self, batch: Batch, random: np.random.Generator) -> Batch:
        """What is done to each batch anew."""
        return batch

    def losses(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """The loss of each of its tasks, for one stack."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        """A new one, for all of its parameters."""
        raise NotImplementedError

    def learning_rate(self, step: int, steps: int) -> float:
        """At one step, from 0, of a run of `steps`."""
        raise NotImplementedError

    def decode(self, images: Images, careful: bool = True, features: Features | None = None) -> Decoded:
        """Its answer for some crops. Unless `careful`, it may give a rougher one sooner.

        `features` are its backbone's for these same crops, if they are at hand.
        """
        raise NotImplementedError

    def calibrated(self, strength: Weights) -> Weights:
        """The chance that each keypoint is right, if it is in view."""
        slope, intercept = self.calibration
        return (slope * strength.logit(1e-4) + intercept).sigmoid()

    def sharpened(self, background: Float[np.ndarray, "side side"], crop: Picture) -> Float[np.ndarray, "side side"]:
        """The chance of background, once it has been enlarged to the crop's size."""
        return background

    def save(self, path: Path) -> None:
        """Write an npz file."""
        save_arrays(path, "network", self.arrays(), **self.notes | {"config": self.config, "model": Body.load().hash})
