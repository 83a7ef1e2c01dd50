"""A training run as it stands: the network, its optimiser and its history."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed
from torch.optim import Optimizer

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.learn.base import Network
from rgbtdog_lib.store.files import check_same, load_arrays, save_arrays

History = list[dict[str, float]]  # the losses and seconds so far, at some of the steps


def save_checkpoint(path: Path, network: Network, optimiser: Optimizer, step: int, history: History) -> None:
    """After this many steps."""
    groups = {"network": network.state_dict(), **optimiser.state_dict()["state"]}
    arrays = {
        f"{group}/{name}": value.cpu().numpy() for group, state in groups.items() for name, value in state.items()
    }
    save_arrays(path, "checkpoint", arrays, step=step, history=history, model=Body.load().hash)


def resume(path: Path, network: Network, optimiser: Optimizer) -> tuple[int, History]:
    """Put both back as they were, if the file is there. Returns the steps that are done, and their history."""
    found: list[Any] = [load_arrays(path, "checkpoint") if path.exists() else None]
    if distributed.is_initialized():  # only the first process has the file
        distributed.broadcast_object_list(found)
    if found[0] is None:
        return 0, []
    arrays, notes = found[0]
    check_same(path, "model", notes["model"], Body.load().hash)
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in arrays.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = torch.tensor(value)
    network.load_state_dict(groups.pop("network"))
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(key): state for key, state in groups.items()}})
    return notes["step"], notes["history"]
