"""Write the Synth data set: fully synthetic pictures with every label."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.datasets.card import write_card
from rgbtdog_lib.datasets.pgt import FORMATS
from rgbtdog_lib.datasets.sampling import RECIPES, Sample, Sources, draw_sample, film_frame, unoccluded
from rgbtdog_lib.labels.formats.yolo import write_yolo_index, write_yolo_labels
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import JOINT_LAYOUT, layout_named
from rgbtdog_lib.labels.records import Record, annotation, image_record, model_fields, write_coco
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.store.errors import MAX_RENDER_SIZE, MAX_SAMPLES, MAX_SEED, one_of, within
from rgbtdog_lib.store.files import read_json
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.jobs import check_space, job
from rgbtdog_lib.store.values import load_value, save_value

CHUNK = 100  # samples in one task: about a second of work, which is the most that a kill loses
SHARD = 50_000  # samples in one folder, whose annotations.json still loads at once
SMALLEST = 32  # pixels on a side
BYTES_A_SAMPLE, BYTES_A_PIXEL = 18_000, 0.5  # on disk, a little over what the rich recipe takes


@dataclass(frozen=True)
class Plan:
    """Which samples to write, and how."""

    count: int
    seed: int = 0
    size: int = 256  # pixels on a side
    ingredients: tuple[str, ...] = RECIPES["rich"]
    format: str = "coco"
    layout: str = "rgbtdog"

    def __post_init__(self) -> None:
        within("count", self.count, 1, MAX_SAMPLES)
        within("seed", self.seed, 0, MAX_SEED)
        within("size", self.size, SMALLEST, MAX_RENDER_SIZE)
        one_of("format", self.format, FORMATS)
        layout_named(self.layout)

    def folder(self, out: Path, index: int) -> Path:
        """Where one sample goes."""
        return out if self.count <= SHARD else out / f"part-{index // SHARD:03d}"


def _picture_name(index: int) -> str:
    return f"images/{index:07d}.jpg"


def _write_sample(sample: Sample, index: int, plan: Plan, folder: Path) -> tuple[Record, Record]:
    seen, layout = sample.labels, layout_named(plan.layout)
    image = image_record(index + 1, _picture_name(index), (plan.size, plan.size))
    files = {"parts_file": f"parts/{index:07d}.png", "depth_file": f"depth/{index:07d}.png"}
    write_image(folder / image["file_name"], sample.image)
    write_image(folder / files["parts_file"], seen.parts)
    write_image(folder / files["depth_file"], np.rint(1000 * seen.depth).astype(np.uint16))  # millimetres
    xy, visible = seen.keypoints_2d, seen.visible
    if layout != JOINT_LAYOUT:
        labels = labelled_rendering("", sample.dog, sample.camera, seen.depth, layout)
        xy, visible = labels.xy, labels.visible & unoccluded(labels.xy, sample.occluder, plan.size)
    record = annotation(image["id"], image["id"], xy, visible, seen.silhouette) | files
    record |= model_fields(sample.dog, sample.camera, sample.floor) | {"occluder": sample.occluder}
    if plan.format == "yolo":
        write_yolo_labels(folder, image, [record])
    return image, record


def _write_chunk(first: int, plan: Plan, out: Path, stored: Path) -> Record:
    sources, clip = load_value(stored, stored)  # mapped, so workers share the coats, and let go of them after
    draw = partial(film_frame, sources, clip) if clip else partial(draw_sample, sources)
    written = [
        _write_sample(draw(index, plan.seed, plan.size, plan.ingredients), index, plan, plan.folder(out, index))
        for index in range(first, min(first + CHUNK, plan.count))
    ]
    images, annotations = zip(*written)
    return {"images": images, "annotations": annotations}


def check_room(out: Path, plan: Plan) -> None:
    """Refuse a set whose remaining samples cannot fit on the disk."""
    if not (Path(out) / "README.md").exists():
        made = CHUNK * sum(1 for _ in Path(out).glob(".work/*.json"))
        check_space(out, int((plan.count - made) * (BYTES_A_SAMPLE + BYTES_A_PIXEL * plan.size**2)))


def write_synth(
    plan: Plan, sources: Sources | None = None, clip: Clip | None = None, *, out: Path, **where: Any
) -> Path:
    """Write the set into `out`, or go on with it. With a `clip`, its frames in order. `where`: `jobs`, `scheduler`."""
    sources, layout = sources or Sources(), layout_named(plan.layout)
    within("count, for this clip", plan.count, 1, len(clip) if clip else MAX_SAMPLES)
    check_room(out, plan)
    with job(out, write_synth, command="synth", **vars(plan), set_of_sources=sources, clip=clip) as claim:
        if claim.done:
            return claim.folder
        stored = claim.work / "sources"
        save_value(stored, (sources, clip), stored)
        task = partial(_write_chunk, plan=plan, out=claim.folder, stored=stored)
        chunks = claim.chunks(task, range(0, plan.count, CHUNK), "rendering, by the hundred", **where)

        info: Record = {"description": "Synthetic: rendered dogs", "seed": plan.seed, "prior": None}
        info |= {"fps": clip.fps} if clip else {}
        for first in range(0, plan.count, SHARD):
            folder = plan.folder(claim.folder, first)
            shard = map(read_json, chunks[first // CHUNK : (first + SHARD) // CHUNK])
            write_coco(folder, shard, layout, sources.body, **info)
            if plan.format == "yolo":
                names = list(map(_picture_name, range(first, min(first + SHARD, plan.count))))
                write_yolo_index(folder, layout, names)
        write_card(
            claim.folder,
            "Synth: rendered dogs, not photos",
            vars(plan),
            sources.body,
            poses=(clip.source,) if clip else sources.poses.sources,
            backgrounds=len(sources.backgrounds),
            coats=len(sources.lifted),
            learned=bool(plan.ingredients) and (len(sources.breeds) > 0 or sources.photo_coats is not None),
            own_coats=sources.coats is not None,
        )
    return claim.folder
