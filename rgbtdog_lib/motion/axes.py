"""What a BVH file does not say: which way is up, how large its unit is, and which way its head points."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from jaxtyping import Float

from rgbtdog_lib.motion.bvh import Bvh
from rgbtdog_lib.motion.joint_maps import known_skeleton
from rgbtdog_lib.store.errors import one_of

AXES = dict(zip(["x", "y", "z", "-x", "-y", "-z"], np.vstack([np.eye(3), -np.eye(3)])))

# The evidence for an up axis is added up. An upright dog gives 1. A floor at zero outweighs that, because
# a dog that lies on its side has its back to the horizon. Custom only breaks ties.
FLOOR_EVIDENCE = 1.5
CUSTOM = {"y": 0.3, "z": 0.2}
MOST_ROLL = np.cos(np.radians(120))  # no neck twists this far
NEAR_FLOOR = 0.4  # leg lengths: how far from zero the paws of a dog on the floor may be, lying on its side too


def _unit(vectors: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3"]:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True)
class Glimpses:
    """Some frames of a captured dog, in its file's axes and units."""

    bvh: Bvh  # any one of its clips, for the skeleton
    nodes: dict[str, int]  # our joints' names to the file's nodes
    positions: Float[np.ndarray, "frame node 3"]
    rotations: Float[np.ndarray, "frame node 3 3"]

    def at(self, *names: str) -> Float[np.ndarray, "frame joint 3"]:
        """Where these joints of ours are."""
        return self.positions[:, [self.nodes[name] for name in names]]

    def middle(self, name: str) -> Float[np.ndarray, "frame 3"]:
        """The point between a left and a right joint."""
        return self.at(f"Left{name}", f"Right{name}").mean(1)

    @property
    def paws(self) -> Float[np.ndarray, "frame 4 3"]:
        """The front paws, then the hind ones."""
        return self.at("LeftHand", "RightHand", "LeftFoot", "RightFoot")

    def length(self, top: str, bottom: str) -> float:
        """Along the bones from one joint down to another, which no pose changes."""
        path = [self.nodes[bottom]]
        while path[-1] != self.nodes[top] and self.bvh.parents[path[-1]] >= 0:
            path.append(self.bvh.parents[path[-1]])
        if path[-1] != self.nodes[top]:  # some rigs hang their paws from the root
            path = [self.nodes[bottom], self.nodes[top]]
        bones = np.linalg.norm(np.diff(self.positions[:, path], axis=1), axis=-1)
        return float(bones.sum(1).max())

    @property
    def leg(self) -> float:
        """The length of a hind leg, from the hip to the paw."""
        return self.length("LeftLeg", "LeftFoot")

    def trunk_axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The trunk's forward, its left and the way that its back faces: (frame, 3) unit vectors."""
        forward = _unit(self.middle("ForeArm") - self.middle("Leg"))
        left = _unit((self.at("LeftForeArm", "LeftLeg") - self.at("RightForeArm", "RightLeg")).sum(1))
        return forward, left, _unit(np.cross(forward, left))

    def above_paws(self) -> Float[np.ndarray, "frame 3"]:
        """The direction from the paws to the hips and the head."""
        return _unit((self.middle("Leg") + self.at("Head")[:, 0]) / 2 - self.paws.mean(1))


def is_mirrored(dog: Glimpses) -> bool:
    """Whether its back faces its paws, as it seems to when left and right are swapped."""
    back = dog.trunk_axes()[2]
    return bool((back * dog.above_paws()).sum(1).mean() < 0)


def right_way_up(head: Float[np.ndarray, "frame 2 3"], dog: Glimpses) -> Float[np.ndarray, "frame 2 3"]:
    """The head's forward and left, rolled half a turn wherever a capture has mixed up its markers and inverted it."""
    forward, left, _ = dog.trunk_axes()
    ahead = (forward * head[:, 0]).sum(1)
    # Where the trunk's left goes in the shortest turn from the trunk's heading to the head's: a head with no roll.
    halfway = _unit(forward + head[:, 0])
    level = left - 2 * (left * halfway).sum(1, keepdims=True) * halfway
    inverted = ((level * head[:, 1]).sum(1) < MOST_ROLL) & (ahead > 0)
    return np.stack([head[:, 0], np.where(inverted[:, None], -head[:, 1], head[:, 1])], 1)


def up_axis(dog: Glimpses, given: str | None = None) -> Float[np.ndarray, "3"]:
    """The axis that is `given` by name, or else the one with the most evidence."""
    if given is not None:
        name = given.lower().removeprefix("+")
        one_of("up", name, AXES)
        return AXES[name]
    mapped = dog.at(*dog.nodes)

    def evidence(name: str) -> float:
        axis = AXES[name]
        upright = (dog.above_paws() @ axis).mean()
        paws_at_zero = (abs(dog.paws @ axis) < NEAR_FLOOR * dog.leg).mean(1)
        # A plane through the middle of the dog has its paws near zero too, but is no floor.
        body_above_zero = np.quantile(mapped @ axis, 0.25, axis=1) > 0
        return upright + FLOOR_EVIDENCE * (paws_at_zero * body_above_zero).mean() + CUSTOM.get(name, 0)

    return AXES[max(AXES, key=evidence)]


def head_axes(dog: Glimpses) -> Float[np.ndarray, "2 3"]:
    """Which of the head's own axes point forward and to the left.

    A dog may look aside for a whole clip, so the bones inside its head count for more than its trunk's heading.
    """
    if known := known_skeleton(dog.bvh):
        return np.stack([AXES[name] for name in known.head_axes])
    head = dog.nodes["Head"]

    def in_head(directions: Float[np.ndarray, "frame 3"]) -> Float[np.ndarray, "3"]:
        return np.einsum("fab,fa->b", dog.rotations[:, head], directions) / len(directions)

    forward, left, back = map(in_head, dog.trunk_axes())
    inside = [node for node, parent in enumerate(dog.bvh.parents) if parent == head]
    if inside:
        tip = dog.nodes.get("Nose", max(inside, key=lambda node: np.linalg.norm(dog.bvh.offsets[node])))
        bone = in_head(_unit(dog.positions[:, tip] - dog.positions[:, head]))
        if bone @ back < 0.8 or "Nose" in dog.nodes:  # else it may be an ear, or the crown
            forward = forward + 2 * bone
    square = [np.stack(pair) for pair in permutations(AXES.values(), 2) if pair[0] @ pair[1] == 0]
    return max(square, key=lambda axes: axes[0] @ forward + axes[1] @ left + np.cross(*axes) @ back)
