"""What a fit may use, and how much it trusts each thing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.coat.pca import CoatSpace
from rgbtdog_lib.motion.prior import PosePrior
from rgbtdog_lib.store.errors import InputError, one_of, within
from rgbtdog_lib.store.images import ZOOMS

if TYPE_CHECKING:
    from rgbtdog_lib.fit.codes import PoseCoder

# The eight terms of Eq. 7, and one of ours.
TERMS = ("keypoints", "silhouette", "pose", "shape", "angles", "collision", "colour", "texture", "ground")
PRIORS = ("both", "vae", "gaussian", "none")  # the VAE and the Gaussian of the same poses, either, or neither


@dataclass(frozen=True)
class Settings:
    """Spreads are the fast solver's standard deviations, chosen on the training and validation dogs."""

    prior: PosePrior = field(default_factory=PosePrior.shipped, repr=False)
    # On 351 validation and spare dogs, "both" places hidden keypoints best, though within noise: see `make studies`.
    kind: str | None = None  # one of PRIORS; None is "both" for the fast solver, and the paper's "vae" for the other
    off: tuple[str, ...] = ()  # of TERMS
    solver: str = "fast"  # or "reference"
    zoom: float = 1.6  # the focal length over the photo's longer side, that is assumed where EXIF gives none
    starts: int = 8
    body: Body = field(default_factory=Body.load, repr=False)

    keypoint_spread: float = 0.8  # times each keypoint's typical scatter
    outline_spread: float = 0.028  # of one of 160 points on the outline, over √area
    latent_spread: float = 1.5
    slack: float = 0.15  # radians by which a joint may leave the decoded pose
    beta_spread: float = 0.85
    control_spread: float = 0.6

    # The rest are for the reference solver alone.
    renderer: str = "ours"  # or "pytorch3d", which gives the same gradients hundreds of times more slowly
    silhouette_size: int = 128  # pixels on a side
    colour_size: int = 64  # likewise; LPIPS takes most of the time, in proportion to the pixels
    perceptual: bool = True  # the colour term is LPIPS, which downloads VGG-16; else the pixels' own differences
    colour: bool = False  # adds the colour and texture terms, which the paper leaves out as well
    coats: CoatSpace | None = field(default=None, repr=False)  # for those; None is the authored space
    terms: tuple[Callable[..., Any], ...] = ()  # your own: each takes a `reference.Guess`, and gives an energy
    coder: PoseCoder | None = None  # your own pose prior, in place of the VAE

    def __post_init__(self) -> None:
        one_of("solver", self.solver, ("fast", "reference"))
        one_of("renderer", self.renderer, ("ours", "pytorch3d"))
        one_of("kind", self.prior_kind, PRIORS)
        within("zoom", self.zoom, *ZOOMS)
        within("starts", self.starts, 1, 64)
        for term in self.off:
            one_of("term", term, TERMS)
        for name in ("colour", "terms", "coder"):
            if getattr(self, name) and self.solver != "reference":
                raise InputError(f"{name}: only the reference solver has that; add --solver reference")
        if self.coats and not self.colour:
            raise InputError("coats: only the colour term uses them; add --colour")
        if self.coder and self.kind:
            raise InputError("kind: chooses among our priors, and a coder takes their place; give one of the two")

    @property
    def prior_kind(self) -> str:
        """One of PRIORS."""
        return self.kind or ("both" if self.solver == "fast" else "vae")

    def uses(self, term: str) -> bool:
        """Whether one of TERMS counts."""
        if term in ("colour", "texture") and not self.colour:
            return False
        if term == "pose" and self.prior_kind == "none":
            return False
        return term not in self.off
