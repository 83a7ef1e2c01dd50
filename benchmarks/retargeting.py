"""Inverse kinematics on 40 consecutive captured frames, on one core. SciPy's solvers get our own objective, limits
and compiled derivatives, start from our answer to the frame before, and are stopped as soon as they are within 2% of
our cost."""

import sys
import time
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares, minimize
from timing import record, seconds

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.motion import ik
from rgbtdog_lib.motion.bvh import read_bvh
from rgbtdog_lib.motion.performer import calibrate
from rgbtdog_lib.motion.retarget import retarget_all
from rgbtdog_lib.store.parallel import one_thread
from rgbtdog_lib.store.sources import captured_dogs, data_folder

REST, LAST = np.sqrt(ik.TO_REST), np.sqrt(ik.TO_LAST_FRAME)


class Frame:
    """One frame's objective, which ends the search once it is low enough."""

    def __init__(self, solver: ik.Solver, target: np.ndarray, before: np.ndarray, ours: np.ndarray) -> None:
        self.solver, self.target, self.before, self.goal = solver, target, before, 0.0
        self.residuals(ours[ik.FREE])
        self.goal = 1.02 * self.cost
        self.start = before[ik.FREE].clip(ik.LOW + 1e-9, ik.HIGH - 1e-9)

    def residuals(self, free: np.ndarray) -> np.ndarray:
        x = self.before.copy()
        x[ik.FREE] = free
        misses, rows = self.solver.residuals(x, self.target)
        self.jacobian = np.vstack([rows, np.diag(np.hypot(REST, LAST))])
        pulls = np.hypot(REST, LAST) * free - LAST**2 / np.hypot(REST, LAST) * self.before[ik.FREE]  # the two as one
        self.cost = misses @ misses + ik.TO_REST @ free**2 + ik.TO_LAST_FRAME @ (free - self.before[ik.FREE]) ** 2
        if self.cost <= self.goal:
            raise StopIteration
        return np.append(misses, pulls)


def trust_region(frame: Frame) -> None:
    least_squares(frame.residuals, frame.start, lambda _: frame.jacobian, (ik.LOW, ik.HIGH), "dogbox", x_scale="jac")


def quasi_newton(frame: Frame) -> None:
    frame.residuals(frame.start)
    scale = np.linalg.norm(frame.jacobian, axis=0)  # so that every unknown is about as stiff

    def cost(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        residuals = frame.residuals(scaled / scale)
        return frame.cost, 2 * residuals @ frame.jacobian / scale

    bounds = np.column_stack([ik.LOW, ik.HIGH]) * scale[:, None]
    minimize(cost, frame.start * scale, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12)


if __name__ == "__main__":
    dogs = captured_dogs(data_folder() or sys.exit("This benchmark needs DATA"))
    with one_thread():
        performer = calibrate([bvh := read_bvh(dogs[0][7])], Body.load())
        solver, targets = (
            ik.Solver(performer.rig, performer.shape, performer.weights),
            performer.targets(bvh, slice(500, 541)),
        )
        solved = ik.solve(performer.rig, performer.shape, targets, performer.weights)
        ours = seconds(lambda: [solver.descend(*pair) for pair in zip(targets[1:], solved)], 5) / 40
        rows = {"ours": {"ms a frame": 1000 * ours, "times ours": 1}}
        for name, peer in {"least_squares": trust_region, "L-BFGS-B": quasi_newton}.items():
            frames = [Frame(solver, *three) for three in zip(targets[1:], solved, solved[1:])]
            start = time.perf_counter()
            for frame in frames:
                with suppress(StopIteration):
                    peer(frame)
            took = (time.perf_counter() - start) / len(frames)
            reached = 100 * np.mean([frame.cost <= frame.goal for frame in frames])
            rows[name] = {"ms a frame": 1000 * took, "times ours": took / ours, "frames reached, %": reached}
    start, count = time.perf_counter(), sum(map(len, retarget_all(dogs, Body.load())[0]))
    whole = time.perf_counter() - start
    rows["all clips from BVH, two cores"] = {"ms a frame": 1000 * whole / count, "seconds": whole}
    record("retargeting", __doc__, rows)
