"""The `rgbtdog` command. Each command imports what it needs, so that --help answers at once."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any, Optional

import typer
from typer import Argument, Option

from rgbtdog_lib import __version__
from rgbtdog_lib.store.errors import InputError, log, name_each, reading

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Out = Annotated[Path, Option(help="A new or empty folder. The same command again resumes it.")]
Data = Annotated[Optional[Path], Option(help="The folder of real data; or set RGBTDOG_DATA.")]
Jobs = Annotated[Optional[int], Option(help="Worker processes; all cores by default.")]
Scheduler = Annotated[Optional[str], Option(help="The address of a Dask scheduler whose workers share these folders.")]
Format = Annotated[str, Option("--format", help="coco, or yolo for YOLO pose files as well.")]
Layout = Annotated[str, Option(help="rgbtdog, stanford-extra, animal-pose or ap10k.")]
Height = Annotated[Optional[float], Option(help="The dog's height at the withers, in metres; else 0.5 is assumed.")]
Up = Annotated[Optional[str], Option(help="The BVH file's up axis, such as y, z or -y; else it is found.")]
JointMap = Annotated[Optional[Path], Option(help="JSON from our joint names to the BVH file's.")]
Moved = Annotated[Optional[Path], Option(help="Where the photos are now, if they have moved since they were fitted.")]
BodyFile = Annotated[Optional[Path], Option(help="A body file of your own, from `Body.save`.")]
Coats = Annotated[Optional[Path], Option(help="A folder of your own UV maps, or a file from `CoatSpace.save`.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """An open 3D dog model."""


def _counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{what}: {count}" for what, count in sorted(counts.items(), key=lambda item: -item[1]))


def _clip(motion: Optional[Path], joint_map: Optional[Path], up: Optional[str]) -> Any:
    from rgbtdog_lib.motion.authored import authored_clip
    from rgbtdog_lib.motion.clip import MOTIONS
    from rgbtdog_lib.motion.retarget import read_clip

    is_built_in = str(motion) in MOTIONS
    if (motion is None or is_built_in) and (joint_map or up):
        raise InputError("--joint-map and --up need --motion with a BVH file")
    if is_built_in:
        return authored_clip(str(motion))
    return read_clip(motion, joint_map, up) if motion else None


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def reproduce(
    context: typer.Context,
    profile: Annotated[str, Option(help="quick, laptop or paper.")] = "quick",
    data: Data = None,
    out: Annotated[Path, Option(help="Results go to OUT/figures/PROFILE.")] = Path(),
    solutions: Annotated[bool, Option(help="Run the exercises' solutions too.")] = False,
) -> None:
    """Run the seven notebooks, for every figure and table. Change a setting with -p NAME VALUE."""
    import yaml

    from rgbtdog_lib import pipeline
    from rgbtdog_lib.store.runs import Run

    words = context.args
    if len(words) % 3 or set(words[::3]) - {"-p"}:
        raise InputError(f"{' '.join(words)}: expected -p NAME VALUE")
    given = dict(zip(words[1::3], words[2::3]))
    with reading("-p", "a plain value"):
        changes: dict[str, Any] = {
            name: text if name in ("data", "out") else yaml.safe_load(text) for name, text in given.items()
        }
    options: dict[str, Any] = {"profile": profile, "data": data, "out": out}
    run = Run.start(**options | changes)
    pipeline.reproduce(run, solutions)
    log.info("Wrote %s, from %s.", run.figures, run.source)


@app.command()
def fit(
    labels: Annotated[
        Path,
        Argument(help="StanfordExtra, Animal-Pose, COCO or BADJA JSON; DeepLabCut CSV; a folder of YOLO or XML files."),
    ],
    images: Annotated[Path, Option(help="The folder that the labels' file names start from.")],
    out: Out,
    jobs: Jobs = None,
    solver: Annotated[str, Option(help="fast, or the paper's reference.")] = "fast",
    layout: Annotated[Optional[str], Option(help="The labels' layout, or a JSON map from their names to ours.")] = None,
    masks: Annotated[Optional[Path], Option(help="A folder of PNG masks named after the photos.")] = None,
    category: Annotated[
        Optional[list[str]], Option(help="A category to read, or all; by default those that name dogs.")
    ] = None,
    height: Height = None,
    prior: Annotated[str, Option(help="captured (non-commercial), authored, or a prior file.")] = "captured",
    off: Annotated[Optional[list[str]], Option(help="A term of Eq. 7 to leave out.")] = None,
    colour: Annotated[bool, Option(help="Add the colour and texture terms (reference solver).")] = False,
    body: BodyFile = None,
    coats: Coats = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit the model to labelled photos."""
    from rgbtdog_lib.body.template import Body
    from rgbtdog_lib.coat.pca import CoatSpace
    from rgbtdog_lib.fit.batch import check_any_fittable, fit_all, tally
    from rgbtdog_lib.fit.settings import Settings
    from rgbtdog_lib.labels.readers import read_label_set
    from rgbtdog_lib.motion.prior import PosePrior
    from rgbtdog_lib.report.page import write_fit_page
    from rgbtdog_lib.store.pretrained import PERCEPTUAL, is_at_hand, pretrained

    settings = Settings(
        PosePrior.load(prior),
        solver=solver,
        off=tuple(off or ()),
        body=Body.load(body),
        colour=colour,
        coats=CoatSpace.load(coats) if coats else None,
    )
    found = read_label_set(labels, images, layout, masks, category or ["dog"])
    check_any_fittable(found.dogs)
    if colour and not is_at_hand(PERCEPTUAL):
        pretrained(PERCEPTUAL)  # once, and before anything is written
    print(found, flush=True)
    fit_all(found.dogs, settings, out=out, height=height, jobs=jobs, scheduler=scheduler)
    records = write_fit_page(out, images)
    name_each("skipped", found.faults)
    name_each("not fitted", [record["reason"] for record in records if "parameters" not in record])
    name_each("no mask, so no coat", [dog.file_name for dog in found.dogs if colour and not dog.segmentation])
    cut = [record for record in records if "keypoints_outside" in record]
    name_each(
        "keypoints outside the photo, left out", [f"{r['image']['file_name']}: {r['keypoints_outside']}" for r in cut]
    )
    log.info("%s. See %s", _counts(tally(records)), out / "report.html")


@app.command()
def pgt(
    fits: Annotated[Path, Argument(help="A folder that `fit` wrote.")],
    out: Out,
    format: Format = "coco",
    layout: Layout = "rgbtdog",
    images: Moved = None,
) -> None:
    """Turn accepted fits into a training set."""
    from rgbtdog_lib.datasets.pgt import write_pgt
    from rgbtdog_lib.labels.records import read_coco

    write_pgt(fits, images, out=out, format=format, layout=layout)
    log.info("%s.", _counts(read_coco(out)["info"]["counts"]))


@app.command()
def synth(
    count: Annotated[int, Option(help="How many samples.")],
    out: Out,
    seed: int = 0,
    size: Annotated[int, Option(help="Pixels on a side.")] = 256,
    jobs: Jobs = None,
    data: Data = None,
    recipe: Annotated[str, Option(help="rich or paper.")] = "rich",
    backgrounds: Annotated[Optional[Path], Option(help="A folder of your own photos of places.")] = None,
    format: Format = "coco",
    layout: Layout = "rgbtdog",
    motion: Annotated[
        Optional[Path],
        Option(help="A BVH clip, or walk, trot, run and so on, to film one dog through its first COUNT frames."),
    ] = None,
    joint_map: JointMap = None,
    up: Up = None,
    body: BodyFile = None,
    coats: Coats = None,
    scheduler: Scheduler = None,
) -> None:
    """Render a labelled synthetic data set."""
    from dataclasses import replace

    from rgbtdog_lib.body.template import Body
    from rgbtdog_lib.coat.pca import CoatSpace
    from rgbtdog_lib.datasets.gather import gather_sources
    from rgbtdog_lib.datasets.sampling import Sources, recipe_named
    from rgbtdog_lib.datasets.synth import Plan, check_room, write_synth
    from rgbtdog_lib.store.sources import data_folder

    plan = Plan(count, seed, size, recipe_named(recipe), format, layout)
    check_room(out, plan)
    clip = _clip(motion, joint_map, up)
    own: dict[str, Any] = {"body": Body.load(body), "coats": CoatSpace.load(coats) if coats else None}
    if body:  # its own builds, and not the learned breeds
        own["breeds"] = Sources().breeds
    sources = replace(gather_sources(data_folder(data), backgrounds, jobs), **own)
    write_synth(plan, sources, clip, out=out, jobs=jobs, scheduler=scheduler)
    log.info("%s holds %s samples.", out, f"{count:,}")


@app.command()
def train(
    datasets: Annotated[
        list[Path], Argument(help="Folders from `synth` or `pgt`, or with your own COCO annotations.json.")
    ],
    out: Out,
    network: Annotated[str, Option(help="head (on DINOv2, downloaded once) or hourglass.")] = "head",
    steps: Annotated[int, Option(help="Batches of ten.")] = 1500,
    seed: int = 0,
) -> None:
    """Train a network for keypoints and parts."""
    from rgbtdog_lib.datasets.examples import StoredSet
    from rgbtdog_lib.learn import training
    from rgbtdog_lib.learn.networks import load_network, network_named
    from rgbtdog_lib.report.plots import curves

    make = network_named(network)
    sets = [StoredSet(folder) for folder in datasets]
    notes = {"trained on": [folder.resolve().name for folder in datasets]}
    path = training.train(make, sets, training.shares_by_size(sets), steps, seed, notes, out=out)
    if training.rank() == 0:
        trained = load_network(path)
        plot = curves({network: trained.notes["history"]}, trained.tasks, "Training losses.")
        (out / "curves.png").write_bytes(plot.png())
        log.info("The network is %s.", path)


@app.command()
def predict(
    photos: Annotated[Path, Argument(help="A photo, a folder of them, or a video.")],
    out: Out,
    weights: Annotated[str, Option(help="head, hourglass, or a file from `train`.")] = "head",
    layout: Annotated[Optional[str], Option(help="Also give stanford-extra, animal-pose or ap10k keypoints.")] = None,
    cropped: Annotated[bool, Option(help="Each photo is one dog: run no detector.")] = False,
    fit: Annotated[bool, Option(help="Add the 3D dog.")] = False,
    height: Height = None,
    same_dog: Annotated[bool, Option(help="The photos are all of one dog, which gets one build and coat.")] = False,
) -> None:
    """Find the dogs in photos or a video, with their keypoints and parts."""
    from rgbtdog_lib.capture.photos import predict_all
    from rgbtdog_lib.fit.batch import tally
    from rgbtdog_lib.report.overlays import write_overlays
    from rgbtdog_lib.store.videos import is_video

    options: dict[str, Any] = {"weights": weights, "layout": layout, "cropped": cropped, "fit": fit, "height": height}
    if is_video(photos) and not photos.is_dir():
        from rgbtdog_lib.capture.labeller import Labeller
        from rgbtdog_lib.capture.video import predict_video

        if same_dog:
            raise InputError("--same-dog is for photos; each track of a video has one build already")
        predict_video(photos, out, Labeller.of(**options))
        log.info("See %s", out)
        return
    predict_all(photos, out, same_dog, **options)
    records = write_overlays(out, photos if photos.is_dir() else photos.resolve().parent)
    verdicts = f" Their fits: {_counts(tally(records))}." if fit and records else ""
    log.info("Dogs found: %d.%s See %s", len(records), verdicts, out)


@app.command()
def export(
    out: Annotated[Path, Option(help="A .glb, .obj or .bvh file.")],
    fit: Annotated[Optional[Path], Option(help="A folder from `fit` or `predict --fit`.")] = None,
    number: Annotated[Optional[int], Option("--id", help="The annotation's id; the first by default.")] = None,
    track: Annotated[Optional[int], Option(help="A video's track, animated; the longest by default.")] = None,
    motion: Annotated[
        Optional[Path], Option(help="To animate it: a BVH clip, or stand, walk, trot, run, jump, sit or lie.")
    ] = None,
    pose: Annotated[Optional[str], Option(help="stand, for a neutral pose in place of the photo's.")] = None,
    joint_map: JointMap = None,
    up: Up = None,
    breed: Annotated[Optional[str], Option(help="One of 131 breeds, in place of --fit; else a labrador.")] = None,
    coat: Annotated[Optional[str], Option(help="An authored coat, or fitted for that of `fit --colour`.")] = None,
    images: Moved = None,
) -> None:
    """Write a rigged, textured 3D dog."""
    from rgbtdog_lib.report import export as files
    from rgbtdog_lib.report.figurine import breed_figurine, fitted_figurine
    from rgbtdog_lib.store.errors import one_of

    for option, value in {"--id": number, "--track": track, "--images": images}.items():
        if fit is None and value is not None:
            raise InputError(f"{option} needs --fit")
    if number is not None and track is not None:
        raise InputError("--id gives one frame and --track all of them; choose one")
    if breed and fit:
        raise InputError("--breed and --fit each give the dog's build; choose one")
    one_of("pose", pose or "stand", ["stand"])
    clip = _clip(motion, joint_map, up)
    if out.suffix.lower() == ".bvh":
        coat = "yellow"  # it has none, so the photos are not needed
    figurine = fitted_figurine(fit, number, images, coat, track) if fit else breed_figurine(breed or "labrador", coat)
    files.export(out, figurine.standing() if pose and fit else figurine, clip)
    log.info("Wrote %s.", out)


@app.command(name="data")
def data_command(
    action: Annotated[Optional[str], Argument(help="fetch, to download what is missing.")] = None,
    data: Data = None,
    only: Annotated[Optional[list[str]], Option(help="One data set, such as mocap/mann; or models.")] = None,
) -> None:
    """Say what real data is present and what is missing, or fetch it."""
    import os

    from rgbtdog_lib.labels.breed_photos import cut_downloads
    from rgbtdog_lib.store import downloads, pretrained, sources
    from rgbtdog_lib.store.errors import one_of

    one_of("action", action or "fetch", ["fetch"])
    folder = data or Path(os.environ.get("RGBTDOG_DATA") or "data")
    parts = only or [*sources.TERMS, "models"]
    wanted = []
    for part in parts:
        if part == "models":
            print(f"models, for the Hugging Face cache: {'; '.join(pretrained.MODELS.values())}.", flush=True)
            continue
        absent, terms = sources.missing(folder, part), (sources.TERMS | sources.FULL_SETS)[part]
        print(f"{part}: {f'{len(absent)} files missing' if absent else 'present'}. {terms}", flush=True)
        wanted += absent
    if action:
        failures = downloads.fetch(folder, wanted) + (pretrained.fetch_models() if "models" in parts else [])
        crops = folder / sources.STANFORD_DOGS
        is_uncut = sources.STANFORD_DOGS in parts and not (crops / "index.csv").exists()
        if is_uncut and not sources.missing(folder, sources.STANFORD_DOGS):
            cut_downloads(crops)
        for failure in failures:
            log.warning("%s", failure)
        if failures:
            raise InputError(f"downloads that failed: {len(failures)}; the same command again tries only those")
    if not action:
        print(f"`rgbtdog data fetch --data {folder}` downloads what is missing.")
        print(f"Large sets are fetched only when named with --only: {', '.join(sources.FULL_SETS)}.")


@app.command()
def tutorial(folder: Path) -> None:
    """Copy the notebooks into a folder of your own."""
    from rgbtdog_lib.pipeline import copy_tutorial

    copy_tutorial(folder)
    log.info("Now run: jupyter lab %s", folder)


@app.command()
def clean(
    out: Annotated[Path, Option(help="The folder that holds runs/.")] = Path(),
    dry_run: Annotated[bool, Option(help="Only show them.")] = False,
) -> None:
    """Show and remove the cached results that no notebook used when it last ran."""
    from rgbtdog_lib.store.cleaning import remove, size_of, unused

    freed = 0
    for result in unused(out):
        size = size_of(result)
        if dry_run or remove(result):
            print(f"{size / 1e6:9.1f} MB  {result}")
            freed += size
    print(f"{'Would free' if dry_run else 'Freed'} {freed / 1e6:.1f} MB.")


def main() -> None:
    """Run a command. Bad input ends it with one line, not a traceback."""
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename or 'writing'}: {error.strerror or error}")
