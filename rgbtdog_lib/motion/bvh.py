"""Read a BVH motion file into world positions and rotations."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.body.skeleton import PARENTS
from rgbtdog_lib.store.errors import MAX_FRAMES, InputError
from rgbtdog_lib.store.files import read_text

_CHANNELS = {axis + what for axis in "xyz" for what in ("position", "rotation")}
# Of the files that we write. Rolls are smallest, so they go in the middle, where Euler angles can lock.
OUR_CHANNELS = ("Yrotation", "Zrotation", "Xrotation")
_LARGEST = 1e12  # beyond this, a number is damage and its square would overflow


def _turned(rotation: Float[np.ndarray, "frame 3 3"], axis: int, degrees: Float[np.ndarray, "frame"]) -> np.ndarray:
    """Each rotation times a turn about one axis, which mixes the other two columns."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cosine, sine = np.cos(np.radians(degrees))[:, None], np.sin(np.radians(degrees))[:, None]
    turned = rotation.copy()
    turned[..., first] = rotation[..., first] * cosine + rotation[..., second] * sine
    turned[..., second] = rotation[..., second] * cosine - rotation[..., first] * sine
    return turned


@dataclass(frozen=True)
class Bvh:
    """In the file's own axes and units. An End Site is named after its parent, plus `_end`."""

    path: Path
    names: list[str]
    parents: list[int]  # -1 for the root
    offsets: Float[np.ndarray, "node 3"]
    channels: list[list[str]]
    values: Float[np.ndarray, "frame channel"]
    fps: float

    @property
    def is_rgbd_dog(self) -> bool:
        """Whether it has the 43 joints of the RGBD-Dog release, which are ours."""
        return self.parents == PARENTS.tolist()

    @property
    def first_frame(self) -> int:
        """Where the motion starts: RGBD-Dog's clips open with one frame in the neutral pose, and ours do not."""
        is_ours = self.channels[1:2] == [[name.lower() for name in OUR_CHANNELS]]
        return int(self.is_rgbd_dog and not is_ours and len(self.values) > 1)

    def world(self, frames: np.ndarray | slice) -> tuple[Float[np.ndarray, "frame node 3"], np.ndarray]:
        """Each node's position and (3, 3) rotation. Position channels replace the node's OFFSET."""
        values = self.values[frames]
        columns = iter(values.T)
        positions: list[np.ndarray] = []
        rotations: list[np.ndarray] = []
        for parent, offset, channels in zip(self.parents, self.offsets, self.channels):
            position = np.tile(offset, (len(values), 1))
            rotation = rotations[parent] if parent >= 0 else np.tile(np.eye(3), (len(values), 1, 1))
            for channel, column in zip(channels, columns):
                axis = "xyz".index(channel[0])
                if channel.endswith("position"):
                    position[:, axis] = column
                else:
                    rotation = _turned(rotation, axis, column)
            if parent >= 0:
                position = positions[parent] + np.einsum("fab,fb->fa", rotations[parent], position)
            positions.append(position)
            rotations.append(rotation)
        return np.stack(positions, 1), np.stack(rotations, 1)


def _numbers(words: list[str], count: int) -> Float[np.ndarray, "count"]:
    if len(words) != count:
        raise ValueError(f"expected {count} numbers, got {len(words)}")
    numbers = np.array(words, float)
    if not (abs(numbers) < _LARGEST).all():
        raise ValueError("expected finite numbers")
    return numbers


@dataclass
class _Parser:
    """Takes a file's lines one by one, and knows which it is at."""

    lines: Iterator[tuple[int, str]]
    number: int = 1
    names: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    offsets: list[np.ndarray] = field(default_factory=list)
    channels: list[list[str]] = field(default_factory=list)
    inside: list[int] = field(default_factory=list)  # the nodes whose braces are open

    def __iter__(self) -> Iterator[str]:
        for self.number, line in self.lines:  # noqa: B020
            if line.strip():
                yield line

    def open_node(self, name: str) -> None:
        self.parents.append(self.inside[-1] if self.inside else -1)
        self.inside.append(len(self.names))
        self.names.append(name)
        self.offsets.append(np.zeros(3))
        self.channels.append([])

    def hierarchy_line(self, line: str) -> None:
        word, *rest = line.replace("{", " ").split() or ["{"]
        keyword = word.upper()
        if keyword in ("ROOT", "JOINT") and rest and (self.inside or not self.names):
            self.open_node(" ".join(rest))
        elif keyword == "END" and self.inside:
            self.open_node(f"{self.names[self.inside[-1]]}_end")
        elif keyword == "OFFSET" and self.inside:
            self.offsets[self.inside[-1]] = _numbers(rest, 3)
        elif keyword == "CHANNELS" and self.inside:
            listed = [name.lower() for name in rest[1:]]
            if rest[:1] != [str(len(listed))] or not _CHANNELS.issuperset(listed):
                raise ValueError(f"wrong channel count or name for joint {self.names[self.inside[-1]]}")
            self.channels[self.inside[-1]] = listed
        elif keyword == "}" and self.inside:
            self.inside.pop()
        elif keyword not in ("HIERARCHY", "MOTION", "{"):
            raise ValueError(f"unexpected {word[:30]!r}")

    def header(self) -> tuple[float, float]:
        """Read the skeleton. Returns the number of frames, and the seconds that each lasts."""
        stated: dict[str, float] = {}
        for line in self:
            if match := re.match(r"\s*(?:(frames)|frame\s+time)\s*:(.*)", line.lower()):
                stated[match[1] or "time"] = _numbers(match[2].split(), 1)[0]
            else:
                self.hierarchy_line(line)
            if len(stated) == 2:
                break
        if self.inside or not self.names or len(stated) < 2:
            raise ValueError("the file ends, or the motion starts, before the header is complete")
        if not 1 <= stated["frames"] <= MAX_FRAMES or not 1e-4 <= stated["time"] <= 10:
            raise ValueError(f"expected 1 to {MAX_FRAMES:,} frames and a frame time of 0.0001 to 10 s")
        return stated["frames"], stated["time"]

    def motion(self, frames: float) -> Float[np.ndarray, "frame channel"]:
        width = sum(map(len, self.channels))
        rows = [_numbers(line.split(), width) for line in self]
        if len(rows) != frames:
            raise ValueError(f"the header promises {frames:.0f} frames, the file has {len(rows)}")
        return np.array(rows)


def read_bvh(path: Path) -> Bvh:
    """A BVH file as it stands. Damage is named by its line."""
    path = Path(path)
    parser = _Parser(enumerate(read_text(path).split("\n"), 1))
    try:
        frames, seconds = parser.header()
        values = parser.motion(frames)
    except ValueError as error:
        raise InputError(f"{path}, line {parser.number}: {error}") from None
    return Bvh(path, parser.names, parser.parents, np.array(parser.offsets), parser.channels, values, 1 / seconds)
