"""Self-intersection, measured with spheres inscribed in the limbs, trunk, head and tail."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist

from rgbtdog_lib.body.skeleton import MIRROR_JOINTS, TAIL, J
from rgbtdog_lib.body.template import N_VERTICES, Body, Points

DEEP = 0.03  # metres at scale 1. Flesh and fur give way by less than this.


@dataclass(frozen=True, eq=False)
class Spheres:
    ends: Int[np.ndarray, "sphere 2"]  # each centre is midway between these two points of the body
    pairs: Int[np.ndarray, "pair 2"]  # the spheres that must stay apart

    @staticmethod
    @cache
    def of(body: Body) -> Spheres:
        joints, vertices = body.template[N_VERTICES:], body.template[:N_VERTICES]
        below_back = [(joints[j] + joints[k]) / 2 - [0, 0, 0.06] for j, k in ((0, 1), (1, 1), (1, 2), (2, 2))]
        head, nose = joints[J["Head"]], joints[J["Nose"]]
        centres = [*below_back, 0.8 * head + 0.2 * nose, 0.3 * head + 0.7 * nose]
        flanks = [
            np.where(abs(vertices - centre)[:, [0, 2]].max(1) < 0.015, vertices[:, 1], -1).argmax()
            for centre in centres
        ]
        groups = [[(v, body.mirror[v]) for v in some] for some in (flanks[:4], flanks[4:])]
        front = np.array([(5, 6), (6, 6), (6, 7), (7, 8)])
        hind = np.array([(26, 27), (27, 27), (27, 28), (28, 29)])
        for bones in (front, MIRROR_JOINTS[front], hind, MIRROR_JOINTS[hind], np.stack([TAIL[3:]] * 2, 1)):
            groups.append((N_VERTICES + bones).tolist())
        group = np.repeat(np.arange(len(groups)), [len(spheres) for spheres in groups])
        return Spheres(np.concatenate(groups), np.argwhere(group[:, None] < group))

    def centres(self, points: Any) -> Any:
        return (points[..., self.ends[:, 0], :] + points[..., self.ends[:, 1], :]) / 2

    def clearance(self, rest: Points) -> Float[np.ndarray, "pair"]:
        """How far apart each pair's centres must stay for a dog of this rest shape, in metres."""
        return cdist(self.centres(rest), rest[:N_VERTICES]).min(1)[self.pairs].sum(1)

    def gaps(self, points: Any) -> Any:
        """The (..., pair, 3) vectors between centres, for posed points in numpy or torch."""
        centres = self.centres(points)
        return centres[..., self.pairs[:, 0], :] - centres[..., self.pairs[:, 1], :]

    def overlap(self, points: Any, clearance: Any) -> Any:
        """How deep each pair interpenetrates, in metres."""
        return (clearance - ((self.gaps(points) ** 2).sum(-1) + 1e-12) ** 0.5).clip(0)
