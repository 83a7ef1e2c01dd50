"""`rgbtdog train`: a network from your own data sets."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed

from rgbtdog_lib.datasets.examples import StoredSet
from rgbtdog_lib.learn.crops import Crops
from rgbtdog_lib.learn.networks import DEVICE, Network, build
from rgbtdog_lib.learn.training import PGT_SHARE, train
from rgbtdog_lib.store.errors import MAX_SEED, MAX_STEPS, within
from rgbtdog_lib.store.files import fingerprint
from rgbtdog_lib.store.jobs import job


def train_on(
    folders: Sequence[Path], out: Path, kind: str = "head", steps: int = 1500, seed: int = 0
) -> Network | None:
    """Write `out`/network.npz. Sets are drawn by their sizes, but none less often than PGT is in Mixed.

    Under torchrun each process takes its own ten crops a step, and only the first writes to `out`.
    Returns None in the others, and if the run was already finished.
    """
    within("steps", steps, 1, MAX_STEPS)
    within("seed", seed, 0, MAX_SEED)
    size, sets = build(kind).size, [StoredSet(folder) for folder in folders]
    shares = [max(len(s) / sum(map(len, sets)), PGT_SHARE) for s in sets]
    key = fingerprint(*(path for folder in folders for path in sorted(Path(folder).rglob("annotations.json"))))
    leads, done = os.environ.get("RANK", "0") == "0", [False]
    with ExitStack() as stack:
        if leads:
            claim = stack.enter_context(job(out, command="train", sets=key, network=kind, steps=steps, seed=seed))
            work, done = claim.work, [claim.done]
        else:
            work = Path(stack.enter_context(TemporaryDirectory()))
        if "RANK" in os.environ:
            if DEVICE.type == "cuda":
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            distributed.init_process_group("nccl" if DEVICE.type == "cuda" else "gloo")
            stack.callback(distributed.destroy_process_group)
            distributed.broadcast_object_list(done)
        if done[0]:
            return None
        crops = [Crops.cached(s, work / f"crops{i}", size, kind == "head", seed) for i, s in enumerate(sets)]
        network = train({"kind": kind}, crops, [s / sum(shares) for s in shares], steps, work / "checkpoint.npz", seed)
        del crops  # unmaps their files, which Windows cannot otherwise delete
        if not leads:
            return None
        network.notes["trained on"] = [Path(folder).name for folder in folders]
        network.save(Path(out) / "network.npz")
        return network
