"""Learn the guesser, the 120 breeds and the space of photographed coats: python tools/build_breeds.py DATA

They feed each other, so they are made in two rounds, from training photos and clips alone:

1. A first guesser learns from renders of the authored builds. Its mean over a breed's photos is a first build.
2. The shipped head labels each breed's most telling photos. Fits to those move the builds, and give the coats.
3. The final guesser learns from those renders, from renders of the breeds too, and from every photo: that it has its
   breed's build.

`breed_traits.py` has what is authored. A second guesser, which is never told the builds of ten breeds, is kept
for `tools/studies.py`.
"""

from __future__ import annotations

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from breed_traits import carriage_of, heights_of, with_traits

from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.datasets.gather import MAX_COATS, lifted_coats, training_material
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.fit.coat import coat_in_view, lift_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.breed_photos import BreedPhoto, breed_photos
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.learn import breeds
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.guesser_training import (
    PHOTO_POSTURES,
    Lesson,
    Truth,
    photo_glances,
    rendered_lesson,
    train_guesser,
)
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.store.files import ASSETS, save_arrays
from rgbtdog_lib.store.runs import Run

FIRST_RENDERS, SECOND_RENDERS = 6000, 9000
POSTURE_REPEATS = 5  # so few photos have a posture that they would else be drowned
TELLING = 22  # photos of each breed that are fitted
FIRST_STEPS, FINAL_STEPS = 1500, 4500
WITHOUT_THE_TEN = "guesser_without_the_ten.npz"  # in the run's folder
# The ten breeds that the fits are scored on.
TEN = (
    "basset",
    "whippet",
    "pug",
    "pembroke",
    "great_dane",
    "samoyed",
    "labrador_retriever",
    "boxer",
    "scotch_terrier",
    "doberman",
)


def first_sources(data: Path) -> Sources:
    """Captured poses and real places, with the coats of the labelled training dogs, and no breeds yet."""
    clips, fits = training_material(data)
    good = [fit for fit in fits if fit.reason is None]
    space = PhotoCoats.of(*map(np.stack, zip(*(coat_in_view(fit, fit.labels.picture()) for fit in good))))
    places = tuple(Collection(data / "photos").backgrounds())
    return Sources(PoseBank.of(clips), places, lifted_coats(good, space), photo_coats=space)


def photo_lesson(photos: list[BreedPhoto], glances: np.ndarray, builds: breeds.Builds) -> Lesson:
    """Those photos of which anything is known: their breed's build, or their posture."""
    known = [i for i, photo in enumerate(photos) if photo.breed in builds]
    known += POSTURE_REPEATS * [i for i, photo in enumerate(photos) if photo.posture in PHOTO_POSTURES]
    return Lesson(
        glances[known], Truth.stacked([Truth.of_photo(photos[i], builds.get(photos[i].breed)) for i in known])
    )


def specimens_of(photos: list[BreedPhoto], glances: np.ndarray, guesser: Path) -> list[breeds.Specimen]:
    """Each breed's most telling photos."""
    network = Guesser.load(guesser)
    impressions = [network.impression(glance[None]) for glance in glances]
    chosen = breeds.most_telling(photos, impressions, TELLING)
    labels = breeds.model_labels(load_network(), [photos[index] for index in chosen])
    return [breeds.Specimen(photos[index], each, impressions[index]) for index, each in zip(chosen, labels)]


def guessed_builds(specimens: list[breeds.Specimen]) -> breeds.Builds:
    return breeds.mean_builds([each.photo for each in specimens], [each.impression.controls for each in specimens])


def final_builds(specimens: list[breeds.Specimen], fitted: list[tuple[BreedPhoto, Fit]]) -> breeds.Builds:
    photos, amounts = [photo for photo, _ in fitted], [fit.dog.body.amounts @ fit.dog.shape for _, fit in fitted]
    builds = breeds.refined(guessed_builds(specimens), breeds.mean_builds(photos, amounts))
    return {breed: with_traits(breed, controls) for breed, controls in builds.items()}


def ship_breeds(builds: breeds.Builds, fitted: list[tuple[BreedPhoto, Fit]], data: Path) -> None:
    """Write photo_coats.npz and breeds.npz."""
    notes = {"photos": len(fitted), "licence": "non-commercial"}
    colours, seen = breeds.coats_in_view(fitted)
    space = PhotoCoats.of(colours, seen)
    space.save(ASSETS / "photo_coats.npz", **notes)

    of_breed = np.array([photo.breed for photo, _ in fitted])
    coats = [breeds.usual_coat(colours[of_breed == breed], seen[of_breed == breed], space) for breed in builds]
    arrays = {
        "controls": np.array(list(builds.values())),
        "heights": np.array(heights_of(list(builds), data)),
        "poses": np.array(list(map(carriage_of, builds))),
        "colours": np.rint(255 * np.array(coats)).astype(np.uint8),
    }
    save_arrays(ASSETS / "breeds.npz", "breeds", arrays, names=list(builds), **notes)


def second_sources(first: Sources, builds: breeds.Builds, fitted: list[tuple[BreedPhoto, Fit]]) -> Sources:
    """With these breeds, and with coats from their photos."""
    chosen = [fitted[index] for index in np.random.default_rng(0).permutation(len(fitted))[: 2 * MAX_COATS]]
    lifted = np.stack([np.rint(255 * lift_coat(fit, photo.picture())).astype(np.uint8) for photo, fit in chosen])
    return replace(first, lifted=lifted, breeds=np.stack(list(builds.values())), photo_coats=PhotoCoats.shipped())


def guessers(run: Run) -> dict[str, Path]:
    """Ship the breeds and coats. Returns the files of the final guesser, and of the one that never sees TEN."""
    photos = breed_photos(run.data / "photos", "train")
    glances, sources = run.cached(photo_glances, photos), first_sources(run.data)
    first = run.cached(rendered_lesson, sources, 1, range(FIRST_RENDERS))
    guesser = run.cached(train_guesser, [first, photo_lesson(photos, glances, {})], FIRST_STEPS)

    specimens = run.cached(specimens_of, photos, glances, guesser)
    fitted = run.cached(breeds.fit_specimens, specimens, guessed_builds(specimens))
    builds = final_builds(specimens, fitted)
    ship_breeds(builds, fitted, run.data)

    others = {breed: build for breed, build in builds.items() if breed not in TEN}
    second = run.cached(rendered_lesson, second_sources(sources, others, fitted), 2, range(SECOND_RENDERS))
    return {
        name: run.cached(train_guesser, [first, second, photo_lesson(photos, glances, known)], FINAL_STEPS)
        for name, known in {"all": builds, "without the ten": others}.items()
    }


if __name__ == "__main__":
    laptop = Run.start("laptop", sys.argv[1], Path(__file__).parents[1])
    files = guessers(laptop)
    shutil.copyfile(files["all"], ASSETS / "guesser.npz")
    shutil.copyfile(files["without the ten"], laptop.folder / WITHOUT_THE_TEN)
