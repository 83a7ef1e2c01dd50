"""A dog for other programs: a rigged GLB, or a posed OBJ."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.dog import Dog
from rgbtdog_lib.body.template import N_VERTICES
from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.coat.pca import COATS, CoatSpace, authored_atlas
from rgbtdog_lib.fit.batch import OWN_COATS, fit_of
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.priors import FLOOR_MEAN
from rgbtdog_lib.labels.records import check_photo, read_coco
from rgbtdog_lib.motion.clip import Clip
from rgbtdog_lib.render.camera import view
from rgbtdog_lib.report.gltf import glb
from rgbtdog_lib.store.errors import InputError, log, one_of
from rgbtdog_lib.store.files import atomic, write_text
from rgbtdog_lib.store.images import Picture, write_image


def on_floor(dog: Dog) -> Dog:
    """Above the origin, with its lowest point at z = 0."""
    dog = dog.but(translation=np.zeros(3))
    return dog.but(translation=[0, 0, -dog.points()[:, 2].min()])


def upright(dog: Dog) -> Dog:
    """A fitted dog in the world's frame, for a camera that was held as people usually hold it."""
    elevation, roll, _ = FLOOR_MEAN
    return on_floor(dog.moved(view(0, elevation, roll).inv()))


def breed_dog(name: str, coat: str | None = None) -> tuple[Dog, Picture]:
    """An authored build at its breed's height, and a UV map of one of COATS, or of a coat that suits it."""
    return on_floor(Dog.of_breed(name).with_height(BREEDS[name].height)), authored_atlas(coat or BREEDS[name].coat)


def fitted_dog(
    folder: Path, number: int | None = None, images: Path | None = None, coat: str | None = None
) -> tuple[Dog, Picture]:
    """One dog of a folder that `fit` or `predict --fit` wrote, and a UV map of its coat.

    `number` is its annotation's id. `images` is where the photos are, if they have moved. The coat is lifted
    from the photo, unless `coat` is one of COATS, or "fitted" for that of its γ.
    """
    content = read_coco(folder, images)
    records = {record["id"]: record for record in content["annotations"] if "labels" in record}
    if not records or "images" not in content["info"]:
        raise InputError(f"{folder}: holds no fit; make one with `rgbtdog fit` or `rgbtdog predict --fit`")
    if number is not None and number not in records:
        some = ", ".join(map(str, list(records)[:8]))
        raise InputError(f"{folder}: has no fitted dog {number}; its first are {some}")
    record = records[min(records) if number is None else number]
    if not record["accepted"]:
        log.warning("dog %d is a rejected fit, and is probably wrong: %s", record["id"], record["reason"])
    fit = fit_of(record)
    if coat in COATS:
        return upright(fit.dog), authored_atlas(str(coat))
    if coat:
        one_of("coat", coat, ("fitted", *COATS))
        own = Path(folder) / OWN_COATS
        texture = (CoatSpace.load(own) if own.exists() else CoatSpace.authored()).coat_of(fit.dog)
    else:
        check_photo(record)
        texture = lift_coat(fit, fit.labels.picture())
    return upright(fit.dog), to_atlas(texture, fit.dog.body)


def _write_obj(path: Path, dog: Dog, atlas: Picture) -> None:
    """By hand, since mesh libraries split vertices at the atlas's seams, and `with_shapes` needs the topology."""
    material = path.with_suffix(".mtl")
    coat = path.with_name(f"{path.stem}_coat.png")
    lines = [f"mtllib {material.name}", "usemtl coat"]
    lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in dog.points()[:N_VERTICES]]
    lines += [f"vt {u:.6f} {1 - v:.6f}" for u, v in dog.body.uv.reshape(-1, 2)]
    corners = np.arange(dog.body.faces.size).reshape(-1, 3)
    for vertices, uvs in zip(dog.body.faces + 1, corners + 1):  # OBJ counts from 1
        lines.append("f " + " ".join(f"{vertex}/{uv}" for vertex, uv in zip(vertices, uvs)))
    write_image(coat, atlas)
    write_text(material, f"newmtl coat\nKd 1 1 1\nmap_Kd {coat.name}\n")
    write_text(path, "\n".join(lines) + "\n")


def export(path: Path, dog: Dog, atlas: Picture, clip: Clip | None = None) -> None:
    """A GLB or, by the suffix, an OBJ in the dog's own axes, with its .mtl and _coat.png beside it."""
    path = Path(path)
    one_of(f"{path}: suffix", path.suffix.lower(), (".glb",) if clip else (".glb", ".obj"))
    if path.suffix.lower() == ".obj":
        _write_obj(path, dog, atlas)
        return
    with atomic(path) as temporary:
        temporary.write_bytes(glb(dog, atlas, clip))
