"""A torch module's weights, to and from the arrays of a file."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from rgbtdog_lib.store.files import fingerprint


class Weighted(nn.Module):
    """What the networks and the guesser share."""

    @property
    def hash(self) -> str:
        """Of its weights. Results name their network by it."""
        return fingerprint(*(value.cpu().numpy() for value in self.state_dict().values()))

    def arrays(self) -> dict[str, np.ndarray]:
        """Its weights in half precision, but not batch normalisation's wide-ranging statistics."""
        arrays = {}
        for name, value in self.state_dict().items():
            halve = value.is_floating_point() and "running" not in name
            arrays[name] = (value.half() if halve else value).cpu().numpy()
        return arrays

    def take(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `arrays`."""
        self.load_state_dict({name: torch.from_numpy(np.array(value)) for name, value in arrays.items()})
