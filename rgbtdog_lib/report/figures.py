"""The paper's eight figures. Each caption says what made it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rgbtdog_lib import stages
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.coat.atlas import atlas_fragments
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_atlas
from rgbtdog_lib.datasets.examples import StoredSet
from rgbtdog_lib.fit.fitting import fit_dog, fit_sequence
from rgbtdog_lib.fit.settings import Settings
from rgbtdog_lib.labels.labelled import LabelledDog
from rgbtdog_lib.learn.networks import Network
from rgbtdog_lib.learn.prediction import SURE, predict, predict_cropped
from rgbtdog_lib.motion.clip import MOTIONS, Clip
from rgbtdog_lib.render.renderer import portrait
from rgbtdog_lib.report.pictures import PALETTE, Window, film_strip, with_keypoints, with_mesh, with_parts
from rgbtdog_lib.report.plots import Shown, sheet
from rgbtdog_lib.store.files import atomic
from rgbtdog_lib.store.images import Picture, read_photo
from rgbtdog_lib.store.runs import Run

Panels = tuple[list[Picture], str, dict]  # the pictures, what they show, and `sheet`'s other arguments


def mixed_network(run: Run) -> tuple[list[Network], str]:
    """The best network trained on Mixed that this run has, and its name."""
    if run.profile.teaching and not run.profile.head_steps:
        kind, name = "shipped", "the shipped hourglass (trained on Mixed at the laptop profile)"
    else:
        kind = stages.kinds(run)[-1]
        name = f"{'our DINOv2 head' if kind == 'head' else 'the hourglass'} trained on Mixed"
    return stages.networks(run, kind, "Mixed"), name


def showing(clips: list[Clip], motion: str, count: int) -> tuple[Clip, np.ndarray]:
    """Evenly spaced frames of the longest stretch of a motion: one stride, or the way into a jump or a rest."""
    before, span = {"sit": (1.0, 1.8), "lie": (1.0, 1.8), "jump": (0.3, 1.0), "walk": (0, 0.7)}.get(motion, (0, 0.36))
    stretches = [
        (start >= before * clip.fps, (end - start) / clip.fps, start, end, index)
        for index, clip in enumerate(clips)
        for start, end in np.flatnonzero(np.diff(clip.motions == MOTIONS.index(motion), prepend=0, append=0)).reshape(
            -1, 2
        )
    ]
    *_, start, end, index = max(stretches)
    clip = clips[index]
    first = max(start - before * clip.fps, 0) if before else (start + end - span * clip.fps) / 2
    return clip, np.linspace(first, first + span * clip.fps, count).clip(0, len(clip) - 1).astype(int)


def _coats(run: Run, view: Run) -> Panels:
    inside = atlas_fragments(Dog().body, 1024)[1][..., None]
    maps = [np.where(inside, authored_atlas(name), np.uint8(175)) for name in COATS]
    titles = [name.replace("_", " ") for name in COATS]
    return (
        maps,
        "The 12 coats as UV maps. They are authored, where the paper's are scans.",
        {"titles": titles, "columns": 4},
    )


def _coat_space(run: Run, view: Run) -> Panels:
    space, dog = CoatSpace.authored(), Dog.of_breed("labrador")
    gammas = [gamma for sign in (2, -2) for gamma in (np.zeros(11), *sign * np.eye(11)[:4])]
    pictures = [portrait(dog, space.texture(gamma), size=520) for gamma in gammas]
    pictures[5] = portrait(dog, space.mean, 0.35, size=520)
    clip, frames = showing(stages.clips(run), "run", 5)
    pictures += film_strip([clip.dog(frame, dog) for frame in frames], space.mean, 520)
    motion = (
        f"a captured gallop ({clip.source}, {clip.name}; non-commercial)"
        if run.data
        else "an authored gallop, not a capture"
    )
    layout = {
        "titles": ["mean", *(f"component {k}" for k in range(1, 5))],
        "rows": ["+2σ", "−2σ", "motion"],
        "columns": 5,
    }
    return (
        pictures,
        f"The mean coat and the first four components of the authored coats; and on the mean coat, {motion}.",
        layout,
    )


def _spread(items: list, count: int) -> list:
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def _large(dogs: list[LabelledDog]) -> list[LabelledDog]:
    """Those that are big enough and whole enough to see. The choice never looks at a result."""
    return [dog for dog in dogs if dog.scale > 70 and dog.visible.sum() >= 12] or dogs


def _data_sets(run: Run, view: Run) -> Panels:
    synth, pgt = StoredSet(stages.synth(view)), StoredSet(stages.pgt(view))
    examples = []
    for data in (synth, pgt):
        first = [data[i % len(data)].cropped(288) for i in range(12)]
        examples += sorted(first, key=lambda example: abs(example.keypoints - 144).max() > 144)[:3]
    pictures = [with_keypoints(e.image, e.keypoints[:43]) for e in examples] + [PALETTE[e.parts] for e in examples]
    layout = {"titles": ["Synth"] * 3 + ["PGT"] * 3, "columns": 6, "legend": True}
    return (
        pictures,
        "The first whole dogs of Synth and PGT: the 43 joints above, parts below. White is unknown.",
        layout,
    )


def _keypoints(run: Run, view: Run) -> Panels:
    (networks, name), dogs, pictures = mixed_network(run), _large(stages.dogs(view, "test")), []
    for dog in _spread(dogs, min(len(dogs) // 5 * 5 or 5, 10)):
        photo, window = read_photo(stages.photos(view).photos / dog.file_name), Window(dog.extent)
        found = predict(networks, photo, dog.extent)
        pictures.append(
            with_keypoints(window(photo), window.xy(found.keypoints[:43]), found.confidence[:43] > SURE / 3)
        )
    return pictures, f"Joints predicted on test dogs by {name}.", {"columns": 5, "legend": True}


def _species_keypoints(run: Run, view: Run) -> Panels:
    (networks, name), columns = mixed_network(run), []
    animals = list({animal.sequence: animal for animal in _large(stages.photos(view).other_species())}.values())
    for animal in animals:
        photo, window = read_photo(stages.photos(view).photos / animal.file_name), Window(animal.extent)
        xy, picture = window.xy(predict(networks, photo, animal.extent).keypoints), window(photo)
        marked = [
            with_keypoints(picture, at, animal.visible, animal.layout)
            for at in (xy[animal.layout.indices], window.xy(animal.xy))
        ]
        columns.append([with_keypoints(picture, xy[:43]), *marked])
    layout = {
        "titles": [a.sequence for a in animals],
        "rows": ["all 43 joints", "those labelled", "the labels"],
        "columns": len(animals),
    }
    kind = (
        "Other species, from Animal-Pose"
        if view.data
        else "Our own model pushed past any breed, in place of other species"
    )
    return [column[row] for row in range(3) for column in columns], f"{kind}: keypoints from {name}.", layout


def _parts(run: Run, view: Run) -> Panels:
    (networks, name), test, columns = mixed_network(run), StoredSet(stages.pgt(view, "test")), []
    for example in (test[i] for i in _spread(list(range(min(len(test), 12))), 6)):
        window = Window(example.box)
        found = predict(networks, example.image, example.box)
        columns.append([window(example.image), PALETTE[window(example.parts)], PALETTE[window(found.parts)]])
    layout = {"rows": ["picture", "PGT", "predicted"], "columns": len(columns), "legend": True}
    return (
        [column[row] for row in range(3) for column in columns],
        f"Test dogs, their PGT parts (white is unknown), and the parts from {name}.",
        layout,
    )


def _species_parts(run: Run, view: Run) -> Panels:
    (networks, name), pictures = mixed_network(run), []
    paths = stages.photos(view).unlabelled_species()
    paths = list({path.parent.name: path for path in paths}.values()) if view.data else paths
    for photo in map(read_photo, paths):
        window = Window(
            np.array([0, 0, *photo.shape[1::-1]]) + np.array([1, 1, -2, -2]) * np.tile(photo.shape[1::-1], 2) / 12
        )
        pictures.append(with_parts(window(photo), window(predict_cropped(networks, photo).parts), 0.7))
    kind = (
        "Animals that are not dogs" if view.data else "Our own model pushed past any breed, in place of other species"
    )
    return (
        pictures,
        f"{kind}: parts from {name}.",
        {"titles": [path.parent.name for path in paths], "columns": len(paths) // 2, "legend": True},
    )


def _video(run: Run, view: Run) -> Panels:
    pictures, frames = [], stages.photos(view).video()
    for fit in _spread(fit_sequence(frames, stages.settings(run)), 4):
        labels, window = fit.labels, Window(fit.labels.extent)
        photo, mask = (
            window(read_photo(stages.photos(view).photos / labels.file_name)),
            window(np.asarray(labels.mask, np.uint8)),
        )
        points = (labels.xy, fit_dog(labels, Settings(stages.settings(run).prior, "none")).keypoints, fit.keypoints)
        shown = (labels.visible, labels.layout.used, labels.layout.used)
        pictures += [photo, PALETTE[mask * np.uint8(255)]]
        pictures += [with_keypoints(photo, window.xy(xy), which, labels.layout) for xy, which in zip(points, shown)]
        pictures += [
            PALETTE[window(fit.rendering.parts)],
            photo * mask[..., None],
            with_mesh(photo, fit.dog, window.camera(fit.camera)),
        ]
    titles = ["picture", "silhouette", "labels", "fit, no prior", "fit", "parts", "masked", "mesh"]
    source = "BADJA's dog" if view.data else "a rendered trot"
    return (
        pictures,
        f"Fits to {source}, with one shape for all {len(frames)} frames. "
        "Our fit without its pose prior takes the place of SMALR.",
        {"titles": titles, "columns": 8},
    )


FIGURES: dict[int, tuple[str, Callable[[Run, Run], Panels]]] = {
    1: ("02_texture_pca", _coats),
    2: ("03_mocap_and_prior", _coat_space),
    3: ("05_synth_generation", _data_sets),
    4: ("07_results", _keypoints),
    5: ("07_results", _species_keypoints),
    6: ("07_results", _parts),
    7: ("07_results", _species_parts),
    8: ("04_fitting", _video),
}


def figure(run: Run, number: int) -> Shown:
    """Draw one of the paper's figures into the run's figure folder, and return it."""
    notebook, draw = FIGURES[number]
    views = stages.views(run) if number > 2 else [run]
    for view in views:
        pictures, caption, layout = draw(run, view)
        source = {
            1: "authored coats",
            2: "authored coats, " + ("captured motion" if run.data else "authored motion as a stand-in"),
        }.get(number, view.source)
        shown = sheet(pictures, f"Figure {number}. {caption} Profile: {run.profile.name}. Data: {source}.", **layout)
        private = view is not views[0]
        path = run.figures / ("photos" if private else "") / f"figure_{number}.png"
        with atomic(path) as temporary:
            temporary.write_bytes(shown.png(200 if number <= 2 else 130))
        if not private:
            run.record(path, notebook, len(pictures), source, caption=shown.caption)
    return shown
