"""Inverse kinematics on 40 consecutive captured frames, on one core. The peer is L-BFGS in torch, started from the
frame before, with the same markers and joint limits, and stopped as soon as it is as accurate as ours."""

import sys
import time

import numpy as np
import torch
from timing import record, seconds

from rgbtdog_lib.body.lbs import pose_points
from rgbtdog_lib.body.skeleton import LOWER, UPPER
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.motion import ik
from rgbtdog_lib.motion.bvh import read_bvh
from rgbtdog_lib.motion.performer import calibrate
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.store.parallel import one_thread
from rgbtdog_lib.store.sources import captured_dogs, data_folder

if __name__ == "__main__":
    torch.set_num_threads(1)
    dogs = captured_dogs(data_folder() or sys.exit("This benchmark needs DATA"))
    with one_thread():
        performer = calibrate([bvh := read_bvh(dogs[0][7])], Body.load())
        rig, targets = performer.rig, performer.targets(bvh, slice(500, 541))
        solved = ik.solve(rig, performer.shape, targets, performer.weights)
        ours = seconds(lambda: ik.solve(rig, performer.shape, targets, performer.weights), 3) / len(targets)
    weights = rig.dense_weights()
    rest, weights, low, high = map(torch.tensor, (rig.rest(solved[0])[None], weights, LOWER[1:], UPPER[1:]))
    x, start = torch.tensor(solved[0, :132], requires_grad=True), time.perf_counter()

    def misses(target: np.ndarray) -> torch.Tensor:
        theta = torch.cat([x[None, 3:6], x[6:].view(42, 3).clamp(low, high)])
        posed = pose_points(rest, rest[:, -43:], theta[None], weights)[0, : len(target)] + x[:3]
        return (posed - torch.tensor(target)).norm(dim=1)

    for target, answer in zip(targets[1:], solved[1:]):
        goal = np.linalg.norm(rig.pose(answer)[: len(target)] - target, axis=1).mean()
        optimiser = torch.optim.LBFGS([x], max_iter=2, line_search_fn="strong_wolfe")

        def closure(target: np.ndarray = target) -> torch.Tensor:
            x.grad = None
            (loss := misses(target).square().sum()).backward()
            return loss

        for _ in range(100):
            optimiser.step(closure)
            if misses(target).mean() <= goal:
                break
    peer = (time.perf_counter() - start) / 40
    rows = {name: {"ms a frame": 1000 * t, "times ours": t / ours} for name, t in (("ours", ours), ("torch", peer))}
    start, frames = time.perf_counter(), sum(map(len, retarget_all(dogs, Body.load())[0]))
    whole = time.perf_counter() - start
    record(
        "retargeting",
        __doc__,
        rows | {"all clips from BVH, two cores": {"ms a frame": 1000 * whole / frames, "seconds": whole}},
    )
