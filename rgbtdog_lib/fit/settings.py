"""What a fit may use, and how much it trusts each thing."""

from __future__ import annotations

from dataclasses import dataclass, field

from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.store.errors import one_of, within

# The eight terms of Eq. 7, and one of ours.
TERMS = ("keypoints", "silhouette", "pose", "shape", "angles", "collision", "colour", "texture", "ground")
PRIORS = ("both", "vae", "gaussian", "none")


@dataclass(frozen=True)
class Settings:
    """Spreads are standard deviations, chosen on the training and validation dogs."""

    prior: PosePrior = field(default_factory=PosePrior.shipped, repr=False)
    kind: str = "both"  # the VAE, the Gaussian of the same poses, their product, or neither
    off: tuple[str, ...] = ("colour", "texture")  # the paper leaves these two out as well
    solver: str = "fast"
    zoom: float = 1.6  # the focal length that is assumed, over the photo's longer side
    keypoint_spread: float = 0.8  # times each keypoint's typical scatter
    starts: int = 8
    outline_spread: float = 0.028  # of one of 160 points on the outline, over √area
    latent_spread: float = 1.5
    slack: float = 0.15  # radians by which a joint may leave the decoded pose
    beta_spread: float = 0.85
    control_spread: float = 0.6
    floor_spread: float = 0.02  # metres
    silhouette_size: int = 64  # pixels on a side, for the reference solver

    def __post_init__(self) -> None:
        one_of("kind", self.kind, PRIORS)
        one_of("solver", self.solver, ("fast", "reference"))
        within("zoom", self.zoom, 0.2, 100)
        for term in self.off:
            one_of("term", term, TERMS)

    def uses(self, term: str) -> bool:
        return term not in self.off
