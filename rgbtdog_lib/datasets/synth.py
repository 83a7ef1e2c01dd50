"""Write the Synth data set: fully synthetic pictures with every label."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.datasets.card import write_card
from rgbtdog_lib.datasets.sampling import RECIPES, Sample, Sources, draw_dog, draw_sample, photograph, unoccluded
from rgbtdog_lib.labels import writers
from rgbtdog_lib.labels.formats.yolo import write_yolo_index, write_yolo_labels
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import layout_named
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.motion.variety import PoseBank, varied
from rgbtdog_lib.render.camera import Camera, view
from rgbtdog_lib.store.errors import MAX_RENDER_SIZE, MAX_SAMPLES, one_of, within
from rgbtdog_lib.store.files import atomic, fingerprint, read_json
from rgbtdog_lib.store.images import write_image
from rgbtdog_lib.store.jobs import check_space, job

CHUNK, SHARD = 100, 50_000  # samples in one task, and in one folder


def film_frame(sources: Sources, clip: Clip, frame: int, seed: int, size: int, use: tuple[str, ...]) -> Sample:
    """One frame of a clip: the same dog, coat, light and place throughout, from a camera that follows."""
    random = np.random.default_rng([seed, 0, 1])
    like = draw_dog(sources.poses, use, random).but(pose=varied(np.zeros((1, 43, 3)), random)[0])
    turn, camera = view(random.choice([-1, 1]) * random.uniform(0.6, 1.8), 0.2), Camera.centred(size)
    dog = clip.dog(frame, like)
    middle = dog.points().mean(0) * [1, 1, 0] + [0, 0, dog.scale * 0.4]
    dog = dog.moved(turn, turn.apply(-middle) + np.array([0, 0, 3.0 * dog.scale]))
    return photograph(dog.rounded(), camera, turn.apply([0, 0, 1]), sources, use, random)


@dataclass(frozen=True)
class Plan:
    count: int
    seed: int = 0
    size: int = 256
    ingredients: tuple[str, ...] = RECIPES["rich"]
    format: str = "coco"
    layout: str = "rgbtdog"

    def __post_init__(self) -> None:
        within("count", self.count, 1, MAX_SAMPLES)
        within("seed", self.seed, 0, 2**32 - 1)
        within("size", self.size, 32, MAX_RENDER_SIZE)
        one_of("format", self.format, ("coco", "yolo"))
        layout_named(self.layout)

    def folder(self, out: Path, index: int) -> Path:
        return out if self.count <= SHARD else out / f"part-{index // SHARD:03d}"


@lru_cache(maxsize=1)
def _sources_in(work: Path, key: str) -> Sources:
    """Workers read the sources once, from the job's folder, and share the coats' pages."""
    with np.load(work / "sources.npz") as file:
        bank = PoseBank(file["poses"], file["motions"], file["cumulative"], ())
        return Sources(bank, tuple(map(Path, file["backgrounds"])), np.load(work / "coats.npy", mmap_mode="r"))


def _write_chunk(first: int, plan: Plan, out: Path, work: Path, key: str, clip: Clip | None) -> writers.Record:
    sources, layout, folder = _sources_in(work, key), layout_named(plan.layout), plan.folder(out, first)
    chunk: writers.Record = {"images": [], "annotations": []}
    for index in range(first, min(first + CHUNK, plan.count)):
        recipe = (plan.seed, plan.size, plan.ingredients)
        sample = film_frame(sources, clip, index, *recipe) if clip else draw_sample(sources, index, *recipe)
        seen, name = sample.labels, f"{index:07d}"
        files = {"parts_file": f"parts/{name}.png", "depth_file": f"depth/{name}.png"}
        image = writers.image_record(index + 1, f"images/{name}.jpg", plan.size, plan.size)
        write_image(folder / image["file_name"], sample.image)
        write_image(folder / files["parts_file"], seen.parts)
        write_image(folder / files["depth_file"], np.rint(1000 * seen.depth).astype(np.uint16))
        xy, visible = seen.keypoints_2d, seen.visible
        if plan.layout != "rgbtdog":
            labels = labelled_rendering(name, sample.dog, sample.camera, seen.depth, layout)
            xy, visible = labels.xy, unoccluded(labels.xy, sample.occluder, plan.size) & labels.visible
        record = writers.annotation(index + 1, index + 1, xy, visible, seen.silhouette, **files)
        record |= writers.model_fields(sample.dog, sample.camera) | {"occluder": sample.occluder}
        if plan.format == "yolo":
            write_yolo_labels(folder, image, [record])
        chunk["images"].append(image)
        chunk["annotations"].append(record)
    return chunk


def check_room(out: Path, plan: Plan) -> None:
    """Refuse a set whose remaining samples cannot fit on the disk."""
    if not (Path(out) / "README.md").exists():
        made = CHUNK * sum(1 for _ in Path(out).glob(".work/*.json"))
        check_space(out, (plan.count - made) * (18_000 + plan.size**2 // 2))


def write_synth(out: Path, plan: Plan, sources: Sources | None = None, clip: Clip | None = None, **where: Any) -> None:
    """Write the set, or go on with it. With a `clip`, its frames in order. `where`: `jobs` or `scheduler`."""
    sources, layout = sources or Sources(), layout_named(plan.layout)
    within("count, for this clip", plan.count, 1, len(clip) if clip else MAX_SAMPLES)
    check_room(out, plan)
    bank = sources.poses
    key = fingerprint(bank.poses.round(4), sources.coats, *sources.backgrounds, clip and clip.vectors.round(4))
    with job(out, command="synth", **vars(plan), sources=key, model=Body.load().hash) as claim:
        if claim.done:
            return
        with atomic(claim.work / "sources.npz") as path:
            arrays = {name: getattr(bank, name) for name in ("poses", "motions", "cumulative")}
            np.savez(path, backgrounds=np.array(sources.backgrounds, str), **arrays)
        with atomic(claim.work / "coats.npy") as path:
            np.save(path, sources.coats)
        task = partial(_write_chunk, plan=plan, out=claim.folder, work=claim.work, key=key, clip=clip)
        chunks = claim.chunks(task, range(0, plan.count, CHUNK), "rendering, by the hundred", **where)
        _sources_in.cache_clear()
        for first in range(0, plan.count, SHARD):
            folder, some = plan.folder(claim.folder, first), chunks[first // CHUNK : (first + SHARD) // CHUNK]
            about = {"description": "Synthetic: rendered dogs", "seed": plan.seed, "prior": None}
            writers.write_coco(folder, map(read_json, some), layout, **about, **({"fps": clip.fps} if clip else {}))
            if plan.format == "yolo":
                names = [f"images/{index:07d}.jpg" for index in range(first, min(first + SHARD, plan.count))]
                write_yolo_index(folder, layout, names)
        poses = (clip.source,) if clip else bank.sources
        write_card(
            claim.folder,
            "Synth: rendered dogs, not photos",
            vars(plan),
            poses,
            len(sources.backgrounds),
            len(sources.coats),
        )
