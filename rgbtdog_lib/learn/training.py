"""Train a network: resumable, on CPU or CUDA, alone or under torchrun."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from rgbtdog_lib.datasets.examples import Examples
from rgbtdog_lib.learn.base import DEVICE, Network, Targets, fastest_precision
from rgbtdog_lib.learn.checkpoints import History, resume, save_checkpoint
from rgbtdog_lib.learn.crops import Batch, cut_crops, draw_batch
from rgbtdog_lib.store.errors import MAX_SEED, MAX_STEPS, within
from rgbtdog_lib.store.files import fingerprint
from rgbtdog_lib.store.jobs import Job, cached, job
from rgbtdog_lib.store.progress import progress

BATCH = 10  # crops a step, as in the paper
PGT_SHARE = 0.17  # of Mixed, as in the paper: 10,309 of 60,309
LONGEST_GRADIENT = 2.0  # so that one badly fitted photo cannot undo many steps
NOTE_EVERY, SAVE_EVERY = 10, 250  # steps; a kill then loses under a minute


def shares_by_size(sets: Sequence[Examples]) -> list[float]:
    """How often to draw from each set: by its size, but with none weighted less than PGT is in Mixed."""
    total = sum(map(len, sets))
    weights = [max(len(examples) / total, PGT_SHARE) for examples in sets]
    return [weight / sum(weights) for weight in weights]


def rank() -> int:
    """This process's number under torchrun, and else 0."""
    return int(os.environ.get("RANK", 0))


def batch_losses(network: Network, batch: Batch, model: nn.Module | None = None) -> dict[str, Tensor]:
    """Each task's loss, averaged over the stacks. `model` is the network's distributed wrapper, if it has one."""
    given = {name: torch.from_numpy(array).to(DEVICE) for name, array in batch.arrays().items()}
    inputs = [given[name] for name in ("images", "features") if name in given]
    with fastest_precision():
        outputs = (model or network)(*inputs)
    places = given["keypoints"].float() / network.size
    targets = Targets(places, given["weights"].float(), given["parts"], given["outlines"])
    stacks = [network.losses(output, targets) for output in outputs]
    return {task: torch.stack([losses[task] for losses in stacks]).mean() for task in network.tasks}


def descend(
    network: Network, sets: Sequence[Batch], shares: Sequence[float], steps: int, seed: int, checkpoint: Path
) -> History:
    """The training loop. Batch i depends on the seed and i alone, so a resumed run ends as an unbroken one would."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = network.optimiser()
    first, history = resume(checkpoint, network, optimiser)
    model = nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network
    seconds = {name: history[-1][name] if history else 0.0 for name in ("seconds", "loading seconds")}
    network.train()
    left = range(first, steps)
    for step in left if rank() else progress(left, "training"):
        start = time.perf_counter()
        random = np.random.default_rng([seed, step, rank()])
        batch = network.varied(draw_batch(sets, shares, BATCH, random), random)
        seconds["loading seconds"] += time.perf_counter() - start

        losses = batch_losses(network, batch, model)
        total = torch.stack([network.task_weights[task] * loss for task, loss in losses.items()]).sum()
        optimiser.zero_grad()
        total.backward()
        nn.utils.clip_grad_norm_(network.parameters(), LONGEST_GRADIENT)
        optimiser.param_groups[0]["lr"] = network.learning_rate(step, steps)
        optimiser.step()
        seconds["seconds"] += time.perf_counter() - start

        done = step + 1
        if done % NOTE_EVERY == 0 or done == steps:
            history.append({"step": done, **{task: loss.item() for task, loss in losses.items()}, **seconds})
        if (done % SAVE_EVERY == 0 or done == steps) and rank() == 0:
            save_checkpoint(checkpoint, network, optimiser, done, history)
    return history


@contextmanager
def _together(claim: Job) -> Iterator[bool]:
    """Join the other processes, if torchrun started any. Yields whether the first found the job done."""
    done = [claim.done]
    if "RANK" not in os.environ:
        yield claim.done
        return
    if DEVICE.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if DEVICE.type == "cuda" else "gloo")
    try:
        distributed.broadcast_object_list(done)
        yield done[0]
    finally:
        distributed.destroy_process_group()


def train(
    make: Callable[[], Network],
    sets: Sequence[Examples],
    shares: Sequence[float],
    steps: int,
    seed: int = 0,
    notes: Mapping[str, Any] | None = None,
    *,
    out: Path,
    cache: Path | None = None,
) -> Path:
    """Train the network that `make` gives on sets drawn in these shares. Returns the file `out`/network.npz.

    `notes` go into that file. Crops are kept in `cache` for other runs, or else dropped at the end.
    Under torchrun each process takes its own batches, and only the first writes to `out`.
    """
    within("steps", steps, 1, MAX_STEPS)
    within("seed", seed, 0, MAX_SEED)
    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    network = make()
    inputs = {
        "sets": fingerprint(*(path for examples in sets for path in examples.annotations)),
        "set_of_pictures": list(sets),
        "shares": list(shares),
        "network": network.config["kind"],
        "configuration": network.config,
        "steps": steps,
        "seed": seed,
    }
    with TemporaryDirectory() as aside:
        folder = Path(aside) if rank() else out
        with job(folder, (train, type(network)), command="train", **inputs) as claim, _together(claim) as done:
            if not done:
                kept = cache or claim.work / "cache"
                crops = [cached(kept, cut_crops, examples, network.size, network.prepared, seed) for examples in sets]
                history = descend(network, crops, shares, steps, seed, claim.work / "checkpoint.npz")
                del crops  # unmaps their files, which Windows cannot otherwise delete
                network.notes = {"steps": steps, "seed": seed, "history": history, **(notes or {})}
                network.save(claim.folder / "network.npz")
    return Path(out) / "network.npz"
