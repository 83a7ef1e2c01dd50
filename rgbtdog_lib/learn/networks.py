"""The paper's two-stack hourglass, and our light head on a frozen DINOv2."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional as F

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.labels.layouts import KEYPOINTS
from rgbtdog_lib.labels.metrics import CLASSES
from rgbtdog_lib.store.errors import one_of, reading, within
from rgbtdog_lib.store.files import ASSETS, check_same, load_arrays, save_arrays
from rgbtdog_lib.store.pretrained import BACKBONE, pretrained

Images = UInt8[Tensor, "batch size size 3"]
Features = Float[Tensor, "batch patch 384"]
TASKS = ("keypoints", "parts")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# bfloat16 is several times faster where the processor has instructions for it, and far slower elsewhere.
HALF = DEVICE.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


class Output(NamedTuple):
    heatmaps: Float[Tensor, "batch 67 height width"]
    parts: Float[Tensor, "batch 24 height width"]  # logits


def normalised(images: Images) -> Float[Tensor, "batch 3 size size"]:
    mean, spread = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], device=images.device)
    return ((images - mean) / spread).permute(0, 3, 1, 2)


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.branch = nn.Sequential(_unit(width, half, 1), _unit(half, half, 3), nn.Conv2d(half, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class Level(nn.Module):
    """Halve the resolution, recurse, double it again, and add what was there."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.skip = Residual(width)
        inner = Level(width, depth - 1) if depth > 1 else Residual(width)
        self.low = nn.Sequential(nn.MaxPool2d(2), Residual(width), inner, Residual(width), nn.Upsample(scale_factor=2))

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x) + self.low(x)


class Network(nn.Module):
    """`config` rebuilds it; `notes` say what it was trained on."""

    size: int  # of its square input, in pixels
    tasks: tuple[str, ...] = TASKS
    config: dict[str, Any]
    notes: dict[str, Any]

    def save(self, path: Path) -> None:
        state = {
            k: (v.half() if v.is_floating_point() and "running" not in k else v).cpu().numpy()
            for k, v in self.state_dict().items()
        }
        save_arrays(path, "network", state, **{**self.notes, "config": self.config, "model": Body.load().hash})


class Hourglass(Network):
    """Newell, Yang and Deng's network, with two stacks. Each gives maps a quarter of the input's size."""

    def __init__(self, features: int = 64, size: int = 128, tasks: tuple[str, ...] = TASKS) -> None:
        super().__init__()
        one_of("size", size, range(64, 513, 64))
        within("features", features, 8, 1024)
        self.size, self.tasks, self.notes = size, tuple(tasks), {}
        self.config = {"kind": "hourglass", "features": features, "size": size, "tasks": self.tasks}
        maps, depth = len(KEYPOINTS) + len(CLASSES), 3 if size == 64 else 4
        self.stem = nn.Sequential(
            _unit(3, features // 2, 7, 2), _unit(features // 2, features, 3, 2), Residual(features)
        )
        self.stacks = nn.ModuleList(
            nn.Sequential(Level(features, depth), _unit(features, features, 1)) for _ in range(2)
        )
        self.outputs = nn.ModuleList(nn.Conv2d(features, maps, 1) for _ in range(2))
        self.remap = nn.Conv2d(features + maps, features, 1)
        for parameter in self.outputs.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Images) -> list[Output]:
        x = self.stem(normalised(images))
        hidden = self.stacks[0](x)
        first = self.outputs[0](hidden)
        second = self.outputs[1](self.stacks[1](x + self.remap(torch.cat([hidden, first], 1))))
        return [Output(*maps.float().split([len(KEYPOINTS), len(CLASSES)], 1)) for maps in (first, second)]


@cache
def _backbone() -> nn.Module:
    return pretrained(BACKBONE, img_size=Head.size, num_classes=0).to(DEVICE, torch.bfloat16 if HALF else None)


@torch.no_grad()
def backbone_features(images: Images | np.ndarray) -> Features:
    """What DINOv2-small sees in each patch of 14 x 14 pixels. It never trains, so these can be cached."""
    x = normalised(torch.as_tensor(images, device=DEVICE))
    return _backbone().forward_features(x.bfloat16() if HALF else x)[:, 1:].half()  # type: ignore[operator]


class Attention(nn.Module):
    """A transformer layer. Written out, it trains faster on a CPU than torch's fused one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answer = nn.Linear(width, width)
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Float[Tensor, "batch token width"]) -> Float[Tensor, "batch token width"]:
        queries, keys, values = self.ask(x).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        heard = ((queries / 8) @ keys.transpose(2, 3)).softmax(-1) @ values
        x = x + self.answer(heard.transpose(1, 2).flatten(2))
        return x + self.think(x)


class Head(Network):
    """Attention tells left from right and front from hind; the picture itself sharpens the outline."""

    size, patches = 280, 20

    def __init__(self, width: int = 192, layers: int = 3) -> None:
        super().__init__()
        self.config, self.notes = {"kind": "head", "width": width, "layers": layers}, {}
        self.project = nn.Sequential(nn.LayerNorm(384), nn.Linear(384, width))
        waves = torch.cartesian_prod(*[torch.linspace(-1, 1, self.patches)] * 2) @ torch.randn(2, width) * 2
        self.position = nn.Parameter(0.5 * torch.sin(waves + 6.3 * torch.rand(width)))
        self.attend = nn.Sequential(*(Attention(width) for _ in range(layers)), nn.LayerNorm(width))
        self.coarse = nn.Sequential(nn.ConvTranspose2d(width, 96, 2, 2), nn.ReLU(inplace=True), _unit(96, 96, 3))
        self.heatmaps = nn.Conv2d(96, len(KEYPOINTS), 1)
        self.edges, self.up = _unit(3, 16, 3, 2), nn.ConvTranspose2d(96, 32, 2, 2)
        self.parts = nn.Sequential(_unit(48, 32, 3), nn.Conv2d(32, len(CLASSES), 1))

    @staticmethod
    def glimpse(images: Images) -> Images:
        """The picture at the size at which the head reads its edges."""
        return F.interpolate(images.permute(0, 3, 1, 2), 8 * Head.patches, mode="nearest-exact").permute(0, 2, 3, 1)

    def forward(self, images: Images, features: Features | None = None) -> list[Output]:
        features = backbone_features(images) if features is None else features
        tokens = self.attend(self.project(features.float()) + self.position)
        coarse = self.coarse(tokens.unflatten(1, (self.patches, -1)).permute(0, 3, 1, 2))
        edges = self.edges(normalised(self.glimpse(images)))
        return [Output(self.heatmaps(coarse).float(), self.parts(torch.cat([self.up(coarse), edges], 1)).float())]


def build(kind: str, **config: Any) -> Network:
    one_of("network", kind, ("head", "hourglass"))
    return {"head": Head, "hourglass": Hourglass}[kind](**config)


def load_network(path: Path | str = "head") -> Network:
    """A network file, or one of the two shipped: `head`, or `hourglass`, which needs no download."""
    path = ASSETS / f"network_{path}.npz" if str(path) in ("head", "hourglass") else Path(path)
    arrays, notes = load_arrays(path, "network")
    with reading(path, "an RGBT-Dog network file"):
        check_same(path, "model", notes["model"], Body.load().hash)
        network = build(**notes["config"])
        network.load_state_dict({name: torch.from_numpy(np.array(value)) for name, value in arrays.items()})
    network.notes = notes
    return network.to(DEVICE).eval()
