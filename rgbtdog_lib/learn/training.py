"""Train a network on cached crops: resumable, on CPU or CUDA, alone or under torchrun."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from tqdm import trange

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.learn import losses
from rgbtdog_lib.learn.augment import augmented
from rgbtdog_lib.learn.crops import Batch, Crops, draw_batch
from rgbtdog_lib.learn.networks import DEVICE, HALF, Head, Network, Output, build
from rgbtdog_lib.store.errors import within
from rgbtdog_lib.store.files import check_same, load_arrays, save_arrays

PGT_SHARE = 0.17  # of Mixed, as in the paper: 10,309 of 60,309
History = list[dict[str, float]]


def batch_losses(network: Network, batch: Batch, model: Callable | None = None) -> dict[str, Tensor]:
    """Each task's loss, averaged over the stacks. `model` is the network's distributed wrapper, if any."""
    tensors = (torch.from_numpy(array).to(DEVICE) for array in batch if array is not None)
    images, parts, outlines, keypoints, weights, *features = tensors
    ours, places, weights = isinstance(network, Head), keypoints.float() / network.size, weights.float()
    with torch.autocast("cpu", torch.bfloat16, HALF):
        outputs = (model or network)(images, *features)

    def loss(task: str, output: Output) -> Tensor:
        if task == "keypoints":
            return (losses.heatmap_entropy if ours else losses.heatmap_error)(output.heatmaps, places, weights)
        if ours:
            return losses.outline_and_parts(output.parts, parts, outlines)
        return losses.part_entropy(output.parts, parts)

    return {task: torch.stack([loss(task, output) for output in outputs]).mean() for task in network.tasks}


def _save(path: Path, network: Network, optimiser: torch.optim.Optimizer, step: int, history: History) -> None:
    arrays = {f"network/{name}": value for name, value in network.state_dict().items()}
    arrays |= {f"{i}/{k}": v for i, state in optimiser.state_dict()["state"].items() for k, v in state.items()}
    save_arrays(
        path,
        "checkpoint",
        {k: v.cpu().numpy() for k, v in arrays.items()},
        step=step,
        history=history,
        model=Body.load().hash,
    )


def _resume(path: Path, network: Network, optimiser: torch.optim.Optimizer) -> tuple[int, History]:
    found: list[Any] = [load_arrays(path, "checkpoint") if path.exists() else None]
    if distributed.is_initialized():  # only the first process has the file
        distributed.broadcast_object_list(found)
    if found[0] is None:
        return 0, []
    arrays, notes = found[0]
    check_same(path, "model", notes["model"], Body.load().hash)
    groups: dict[str, dict[str, Tensor]] = {}
    for name, value in arrays.items():
        group, key = name.split("/")
        groups.setdefault(group, {})[key] = torch.tensor(value)
    network.load_state_dict(groups.pop("network"))
    optimiser.load_state_dict({**optimiser.state_dict(), "state": {int(i): state for i, state in groups.items()}})
    return notes["step"], notes["history"]


def train(
    config: dict[str, Any],
    sets: Sequence[Crops],
    shares: Sequence[float],
    steps: int,
    checkpoint: Path,
    seed: int = 0,
    watch: Callable[[Network], dict[str, float]] | None = None,
    every: int = 250,
) -> Network:
    """Adam on batches of ten, at the paper's rate of 0.001; ours warms up and decays.

    Batch i depends on the seed and i alone, so a run that resumes from `checkpoint`, written `every`
    so many steps, ends as an unbroken one would. `watch` adds scores to the history at those steps.
    """
    within("steps", steps, 1, 100_000_000)
    torch.manual_seed(seed)
    network = build(**config).to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    ours, shared = isinstance(network, Head), distributed.is_initialized()
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, (0.9, 0.99), weight_decay=0.05 * ours, foreach=True)
    first, history = _resume(checkpoint, network, optimiser)
    model, rank = (
        (torch.nn.parallel.DistributedDataParallel(network), distributed.get_rank()) if shared else (network, 0)
    )
    totals = {key: history[-1][key] if history else 0.0 for key in ("seconds", "loading seconds")}
    for step in trange(first, steps, desc="training", leave=False, disable=True if rank else None):
        start, random = time.perf_counter(), np.random.default_rng([seed, step, rank])
        batch = draw_batch(sets, shares, 10, random)
        if ours:
            optimiser.param_groups[0]["lr"] = 2e-3 * min((step + 1) / min(40, steps / 8), 1, 1.5 * (1 - step / steps))
        else:
            batch = augmented(batch, random)
        totals["loading seconds"] += time.perf_counter() - start
        terms = batch_losses(network.train(), batch, model)
        optimiser.zero_grad()
        torch.stack([loss * (2 if (task == "parts") == ours else 1) for task, loss in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        totals["seconds"] += time.perf_counter() - start
        pause = (step + 1) % every == 0 or step + 1 == steps
        if pause or step % 10 == 9:
            scores = watch(network.eval()) if watch and pause else {}
            history.append({"step": step + 1, **{k: v.item() for k, v in terms.items()}, **totals, **scores})
        if pause and rank == 0:
            _save(checkpoint, network, optimiser, step + 1, history)
    network.notes = {"steps": steps, "seed": seed, "history": history}
    return network.eval()
