"""Self-intersection, measured with spheres inscribed in the limbs, trunk, head and tail."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist

from rgbtdog_lib.body.skeleton import MIRROR_JOINTS, J, span
from rgbtdog_lib.body.template import N_VERTICES, Body, Points

DEEP = 0.03  # metres at scale 1. Flesh and fur give way by less than this.
BELOW_BACK = 0.06  # metres from the spine down to the trunk's middle
ALONG_HEAD = (0.2, 0.7)  # of the way from the head's joint to the nose
ABREAST = 0.015  # metres: how near a flank's vertex must lie to a centre, seen from the side


@dataclass(frozen=True, eq=False)
class Spheres:
    """Where the spheres are. Their radii follow from the shape: see `clearance`."""

    ends: Int[np.ndarray, "sphere 2"]  # each centre is midway between these two points of the body
    pairs: Int[np.ndarray, "pair 2"]  # the spheres that must stay apart

    @staticmethod
    @cache
    def of(body: Body) -> Spheres:
        """Spheres of one limb, or of the trunk, head or tail, may overlap each other."""
        joints, vertices = body.template[N_VERTICES:], body.template[:N_VERTICES]

        def across(centre: np.ndarray) -> tuple[int, int]:
            """The vertices on the left flank and the right, beside a point on the midline."""
            abreast = abs(vertices - centre)[:, [0, 2]].max(1) < ABREAST
            left = int(np.where(abreast, vertices[:, 1], -1).argmax())
            return left, body.mirror[left]

        def along(first: str, last: str) -> np.ndarray:
            """The middle of the first of three bones, its end, and the middles of the other two."""
            a, b, c, d = span(first, last)
            return np.array([(a, b), (b, b), (b, c), (c, d)])

        root, middle, chest = joints[span("Root", "Spine02")]
        trunk = np.array([(root + middle) / 2, middle, (middle + chest) / 2, chest]) - [0, 0, BELOW_BACK]
        head = [(1 - share) * joints[J["Head"]] + share * joints[J["Nose"]] for share in ALONG_HEAD]
        front, hind = along("LeftForeArm", "LeftFinger"), along("LeftLowerLeg", "LeftToe")
        tail = np.stack([span("Tail3", "Tail6")] * 2, 1)
        groups = [np.array(list(map(across, centres))) for centres in (trunk, head)]
        groups += [N_VERTICES + ends for ends in (front, MIRROR_JOINTS[front], hind, MIRROR_JOINTS[hind], tail)]
        group = np.repeat(np.arange(len(groups)), [len(spheres) for spheres in groups])
        return Spheres(np.concatenate(groups), np.argwhere(group[:, None] < group))

    def centres(self, points: Any) -> Any:
        """The (..., sphere, 3) centres in metres, for posed points in numpy or torch."""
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
