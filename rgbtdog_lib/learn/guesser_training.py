"""Teach the guesser: from renders, whose truth is exact, and from photos, of which only some things are known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from rgbtdog_lib.body.breeds import CONTROLS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.floor import POSTURES, Floor
from rgbtdog_lib.body.skeleton import MOVING
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.fit.impression import line_of_sight
from rgbtdog_lib.labels.breed_photos import BreedPhoto
from rgbtdog_lib.labels.masks import Box, box_of
from rgbtdog_lib.learn.base import BETAS, DEVICE, scheduled
from rgbtdog_lib.learn.guesser import Guesser, Guesses, glances_of
from rgbtdog_lib.learn.head import WEIGHT_DECAY, Head, backbone_features
from rgbtdog_lib.learn.prediction import BATCH as CROPS
from rgbtdog_lib.learn.prediction import whole_box
from rgbtdog_lib.render.camera import Camera
from rgbtdog_lib.render.window import Window
from rgbtdog_lib.store.images import Picture
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.progress import progress

BATCH, RATE = 64, 0.5  # examples a step; and times the head's learning rate
JUDGE_EVERY = 12  # one picture in this many teaches only the spreads, which must be those of unlearned pictures
TIGHT_SHARE = 0.5  # of the renders are cut to their box, as all of Stanford Dogs' crops are
ANY_SHAPE = tuple(name for name in INGREDIENTS if name != "builds")  # a random β, which is like no breed
ANY_SHAPE_SHARE = 0.25  # of the renders, so that it cannot get by on naming the breed
BOX_SLIP = 0.02  # of its longer side, by which each edge of a render's box is off
NOISE = 0.3  # added to the features, whose own spread is about 2
# The weight of each error: in units, metres, radians, and nats. They bring the terms to about one size.
WEIGHTS = {"controls": 2.0, "surface": 30.0, "angles": 8.0, "rotation": 3.0, "up": 8.0, "posture": 0.5, "whole": 2.0}
MEAN_TO_DEVIATION = (np.pi / 2) ** 0.5  # a Gaussian's standard deviation over its mean absolute error
PHOTO_POSTURES = {"stand": ("stand", "run"), "sit": ("sit",), "lie": ("lie",)}  # what Stanford Dogs' words allow


class Truth(NamedTuple):
    """What is known of one picture, or of many in a first dimension. See `Impression`. NaN is unknown."""

    controls: Float[np.ndarray, "*picture control"]
    angles: Float[np.ndarray, "*picture 102"]
    rotation: Float[np.ndarray, "*picture 3 3"]
    up: Float[np.ndarray, "*picture 3"]
    postures: Float[np.ndarray, "*picture posture"]  # 1 for each that it may be
    whole: Float[np.ndarray, "*picture"]

    @staticmethod
    def of_dog(dog: Dog, camera: Camera, floor: Floor, box: Box) -> Truth:
        """All of it, for a dog in the camera's frame."""
        aim = line_of_sight(box[:2] + box[2:] / 2, camera).inv()
        pixels = camera.project(dog.joints())
        return Truth(
            controls=dog.body.amounts @ dog.body.groomed(dog.shape),
            angles=dog.pose[MOVING].ravel(),
            rotation=(aim * Rotation.from_rotvec(dog.rotation)).as_matrix(),
            up=aim.apply(floor.normal),
            postures=np.isin(POSTURES, floor.posture).astype(float),
            whole=((pixels > 0) & (pixels < (camera.width, camera.height))).all(1).mean(),
        )

    @staticmethod
    def of_photo(photo: BreedPhoto, breed: Float[np.ndarray, "control"] | None) -> Truth:
        """Its posture if someone gave one; and its `breed`'s build if that is known, though not its age."""
        controls = np.full(len(CONTROLS), np.nan) if breed is None else breed.copy()
        controls[CONTROLS.index("youth")] = np.nan
        postures = np.isin(POSTURES, PHOTO_POSTURES.get(photo.posture, POSTURES)).astype(float)
        angles, rotation, up, whole = (np.full(size, np.nan) for size in (3 * len(MOVING), (3, 3), 3, ()))
        return Truth(controls, angles, rotation, up, postures, whole)

    @staticmethod
    def stacked(truths: Sequence[Truth]) -> Truth:
        """Of many pictures."""
        return Truth(*(np.array(column, np.float32) for column in zip(*truths)))


class Lesson(NamedTuple):
    """Pictures as the guesser sees them, and what it should say."""

    glances: Float[np.ndarray, "picture cell 384"]
    truth: Truth


def _glances(dogs: Iterable[tuple[Picture, Box]], count: int) -> Float[np.ndarray, "picture cell 384"]:
    stream, found = iter(progress(dogs, "looking", count)), []
    while batch := list(islice(stream, CROPS)):
        features = backbone_features(np.stack([Window.around(box, Head.size)(picture) for picture, box in batch]))
        found += [glances_of(each[None], box)[0] for each, (_, box) in zip(features, batch)]
    return np.stack(found)


def photo_glances(photos: Sequence[BreedPhoto]) -> Float[np.ndarray, "picture cell 384"]:
    """One for each crop."""
    return _glances(((picture, whole_box(picture)) for picture in map(BreedPhoto.picture, photos)), len(photos))


def rendered_lesson(sources: Sources, seed: int, samples: range) -> Lesson:
    """These samples of Synth."""
    truths = []

    def drawn(index: int) -> tuple[Picture, Box]:
        random = np.random.default_rng([seed, index, 1])
        sample = draw_sample(sources, index, seed, use=ANY_SHAPE if random.random() < ANY_SHAPE_SHARE else INGREDIENTS)
        box = box_of(sample.labels.silhouette)
        truths.append(Truth.of_dog(sample.dog, sample.camera, sample.floor, box))
        if random.random() < TIGHT_SHARE:
            left, top, width, height = box.astype(int)
            picture = sample.image[top : top + height, left : left + width]
            return picture, whole_box(picture)
        return sample.image, box + random.normal(0, BOX_SLIP * box[2:].max(), 4)

    return Lesson(_glances(map(drawn, samples), len(samples)), Truth.stacked(truths))


def _errors(guesses: Guesses, truth: dict[str, Tensor], gram: Tensor) -> dict[str, Tensor]:
    """How far off each guess is, as a size that is NaN where the truth is unknown."""

    def gap(name: str) -> Tensor:
        return getattr(guesses, name) - truth[name].nan_to_num()

    def if_known(error: Tensor, known: Tensor) -> Tensor:
        return torch.where(known.isnan(), torch.nan, error)

    controls = gap("controls") * truth["controls"].isfinite()
    allowed = guesses.postures.masked_fill(truth["postures"] == 0, -1e4)
    return {
        "controls": if_known(controls.abs(), truth["controls"]),
        "surface": if_known(((controls @ gram * controls).sum(1) + 1e-8).sqrt(), truth["controls"][:, 0]),
        "angles": if_known(gap("angles").abs(), truth["angles"]),
        "rotation": if_known(gap("rotation").flatten(1).norm(dim=1) / 2**0.5, truth["up"][:, 0]),
        "up": if_known(gap("up").norm(dim=1), truth["up"][:, 0]),
        "posture": guesses.postures.logsumexp(1) - allowed.logsumexp(1),
        "whole": if_known(gap("whole").abs(), truth["whole"]),
    }


def _doubt_loss(guesses: Guesses, truth: dict[str, Tensor], errors: dict[str, Tensor]) -> Tensor:
    """For each picture, how badly the spreads describe its errors: the log-likelihood of a Laplace distribution."""
    up = guesses.up - truth["up"]
    of_view = [errors["rotation"] / 2, up[:, 1:].norm(dim=1), up[:, 0].abs()]  # a 3D error is twice one axis's
    sizes = MEAN_TO_DEVIATION * torch.column_stack([errors["controls"], errors["angles"], *of_view]).detach()
    misfit = sizes.nan_to_num() / guesses.log_spreads.exp() + guesses.log_spreads
    return (misfit * sizes.isfinite()).mean(1)


def train_guesser(lessons: Sequence[Lesson], steps: int, seed: int = 0, *, out: Path) -> Path:
    """Train on all of these pictures alike. Returns the file `out`/guesser.npz."""
    with job(out, train_guesser, lessons=lessons, steps=steps, seed=seed) as claim:
        if not claim.done:
            _trained(lessons, steps, seed).save(claim.folder / "guesser.npz", steps=steps, seed=seed)
    return Path(out) / "guesser.npz"


def _trained(lessons: Sequence[Lesson], steps: int, seed: int) -> Guesser:
    torch.manual_seed(seed)
    random, guesser = np.random.default_rng(seed), Guesser().to(DEVICE)
    optimiser = torch.optim.AdamW(guesser.parameters(), betas=BETAS, weight_decay=WEIGHT_DECAY, foreach=True)
    glances = [glance for lesson in lessons for glance in lesson.glances]
    # By its content, so that a picture which a lesson repeats is a judge every time or never.
    is_judge = np.array([crc32(glance.tobytes()) % JUDGE_EVERY == 0 for glance in glances])
    columns = zip(Truth._fields, zip(*(lesson.truth for lesson in lessons)))
    truths = {name: torch.from_numpy(np.concatenate(column)).to(DEVICE) for name, column in columns}
    # Between amounts of controls, the product that gives the mean squared distance between two surfaces.
    fields = Body.load().directions[-len(CONTROLS) :]
    gram = torch.tensor(np.einsum("apx,bpx->ab", fields, fields) / fields.shape[1]).float().to(DEVICE)
    noise = NOISE * torch.randn(4 * BATCH, *glances[0].shape, device=DEVICE).half()  # drawn once, since that is slow

    for step in progress(range(steps), "training the guesser"):
        rows, first = random.integers(len(glances), size=BATCH), random.integers(len(noise) - BATCH)
        seen = torch.from_numpy(np.stack([glances[row] for row in rows])).to(DEVICE)
        guesses = guesser(seen + noise[first : first + BATCH] * (seen[..., :1] != 0))
        truth = {name: column[rows] for name, column in truths.items()}
        errors = _errors(guesses, truth, gram)
        misses = sum(WEIGHTS[name] * error.nan_to_num().reshape(BATCH, -1).mean(1) for name, error in errors.items())
        judges = torch.from_numpy(is_judge[rows]).to(DEVICE)
        loss = torch.where(judges, _doubt_loss(guesses, truth, errors), misses).mean()

        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(guesser.parameters(), 1.0)
        optimiser.param_groups[0]["lr"] = RATE * scheduled(step, steps)
        optimiser.step()
    return guesser
