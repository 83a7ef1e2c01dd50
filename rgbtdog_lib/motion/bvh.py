"""Read a BVH motion file into world positions and rotations."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.store.errors import MAX_FRAMES, InputError
from rgbtdog_lib.store.files import read_text

_CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}


@dataclass(frozen=True)
class Bvh:
    """In the file's own axes and units. An End Site is named after its parent, plus `_end`."""

    path: Path
    names: list[str]
    parents: list[int]
    offsets: Float[np.ndarray, "node 3"]
    channels: list[list[str]]
    values: Float[np.ndarray, "frame channel"]
    fps: float

    def world(self, frames: np.ndarray | slice) -> tuple[Float[np.ndarray, "frame node 3"], np.ndarray]:
        """Each node's position and (3, 3) rotation. Position channels replace the node's OFFSET."""
        values = self.values[frames]
        columns = iter(values.T)
        positions: list[np.ndarray] = []
        rotations: list[np.ndarray] = []
        for parent, offset, channels in zip(self.parents, self.offsets, self.channels):
            local = np.tile(offset, (len(values), 1))
            rotation = rotations[parent].copy() if parent >= 0 else np.tile(np.eye(3), (len(values), 1, 1))
            for channel, column in zip(channels, columns):
                axis = "xyz".index(channel[0])
                if channel.endswith("position"):
                    local[:, axis] = column
                else:
                    a, b, angle = (rotation[..., axis - 2], rotation[..., axis - 1], np.radians(column)[:, None])
                    a[:], b[:] = a * np.cos(angle) + b * np.sin(angle), b * np.cos(angle) - a * np.sin(angle)
            if parent >= 0:
                local = positions[parent] + np.einsum("fab,fb->fa", rotations[parent], local)
            positions.append(local)
            rotations.append(rotation)
        return np.stack(positions, 1), np.stack(rotations, 1)


def _numbers(words: list[str], count: int) -> np.ndarray:
    if len(words) != count:
        raise ValueError(f"expected {count} numbers, got {len(words)}")
    numbers = np.array(words, float)
    if not (abs(numbers) < 1e12).all():
        raise ValueError("expected finite numbers")
    return numbers


def read_bvh(path: Path) -> Bvh:
    path = Path(path)
    lines = ((n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip())
    names: list[str] = []
    parents: list[int] = []
    offsets: list[np.ndarray] = []
    channels: list[list[str]] = []
    inside: list[int] = []
    header: dict[str, float] = {}
    number = 1
    try:
        for number, line in lines:  # noqa: B007  (the error below names the line)
            word, *rest = line.replace("{", " ").split() or ["{"]
            if match := re.match(r"\s*(frames|frame\s+time)\s*:(.*)", line.lower()):
                header[match[1].split()[-1]] = _numbers(match[2].split(), 1)[0]
                if len(header) == 2:
                    break
            elif word.upper() in ("ROOT", "JOINT", "END") and rest and bool(inside) == bool(names):
                parents.append(inside[-1] if inside else -1)
                names.append(f"{names[inside[-1]]}_end" if word.upper() == "END" and inside else " ".join(rest))
                offsets.append(np.zeros(3))
                channels.append([])
                inside.append(len(names) - 1)
            elif word.upper() == "OFFSET" and inside:
                offsets[inside[-1]] = _numbers(rest, 3)
            elif word.upper() == "CHANNELS" and inside:
                channels[inside[-1]] = listed = [name.lower() for name in rest[1:]]
                if rest[:1] != [str(len(listed))] or not _CHANNELS.issuperset(listed):
                    raise ValueError(f"wrong channel count or name for joint {names[inside[-1]]}")
            elif word == "}" and inside:
                inside.pop()
            elif word.upper() not in ("HIERARCHY", "MOTION", "{"):
                raise ValueError(f"unexpected {word[:30]!r}")
        if inside or not names or len(header) < 2:
            raise ValueError("the file ends, or the motion starts, before the header is complete")
        if not 1 <= header["frames"] <= MAX_FRAMES or not 1e-4 <= header["time"] <= 10:
            raise ValueError(f"expected 1 to {MAX_FRAMES:,} frames and a frame time of 0.0001 to 10 s")
        width, rows = sum(map(len, channels)), []
        for number, line in lines:  # noqa: B007
            rows.append(_numbers(line.split(), width))
        if len(rows) != header["frames"]:
            raise ValueError(f"the header promises {header['frames']:.0f} frames, the file has {len(rows)}")
    except ValueError as error:
        raise InputError(f"{path}, line {number}: {error}") from None
    return Bvh(path, names, parents, np.array(offsets), channels, np.array(rows), 1 / header["time"])
