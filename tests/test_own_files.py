"""Labels, masks and photos as people's tools save them, through the commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from conftest import in_process
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

from rgbtdog_lib import InputError, Settings, fit_dog
from rgbtdog_lib.labels.layouts import AP10K, DOG_POSE, LANDMARKS
from rgbtdog_lib.labels.masks import decode_mask
from rgbtdog_lib.labels.metrics import iou
from rgbtdog_lib.store.images import read_photo

SIZE = (320, 240)


@pytest.fixture(scope="module")
def dog(stand_ins):
    """One that lies in the top 240 rows, so that its photo can be made wider than high."""
    whole = max(stand_ins.dogs(), key=lambda dog: dog.visible.sum() * (dog.extent[3] < 220))
    top = int(np.clip(whole.extent[1] - 10, 0, 80))
    rows = slice(top, top + SIZE[1])
    points = np.column_stack([whole.xy - [0, top], 2 * whole.visible]) * whole.visible[:, None]
    return {"photo": Image.fromarray(whole.picture()[rows]), "points": points, "mask": whole.mask[rows]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, content, **options):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def fit(labels, images=".", *more):
    """What the command said, and its annotations with the keypoints that each was fitted to."""
    shutil.rmtree("out", ignore_errors=True)
    said = in_process("fit", labels, "--images", images, "--out", "out", "--jobs", 1, *more)
    content = json.loads(Path("out/annotations.json").read_text())
    names = {image["id"]: image["file_name"] for image in content["images"]}
    return said, [record | {"photo": names[record["image_id"]]} for record in content["annotations"]]


def refused(labels, *more):
    return in_process("fit", labels, "--images", ".", "--out", "none", *more, ok=False)


def has_points(record, points):
    used = dict(zip(record["labels"]["layout"][1], record["labels"]["keypoints"]))
    found = np.array([used[name] for name in LANDMARKS])
    return record["accepted"] and np.allclose(found, points / [1, 1, 2], atol=0.05)


def yolo_row(points, *extra):
    return " ".join(map(str, [0, 0.5, 0.5, 0.9, 0.9, *(points / [*SIZE, 1]).ravel(), *extra])) + "\n"


def coco(dog, *changes, name="dog.jpg", titles=LANDMARKS, categories=("dog",)):
    entry = {"image_id": 1, "category_id": 1, "keypoints": dog["points"].ravel().tolist()}
    return {
        "images": [{"id": 1, "file_name": name, "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": i, "name": category, "keypoints": titles} for i, category in enumerate(categories, 1)],
        "annotations": [entry | {"id": i} | change for i, change in enumerate(changes or [{}], 1)],
    }


def deeplabcut(rows, coords=("x", "y"), separator=","):
    table = [["scorer", *["me"] * 24 * len(coords)], ["bodyparts", *np.repeat(LANDMARKS, len(coords))]]
    table += [["coords", *coords * 24]]
    for name, points in rows.items():
        cells = [str(value) if point[2] else "" for point in points for value in point[: len(coords)]]
        table += [[name, *(cell.replace(".", ",") if separator == ";" else cell for cell in cells)]]
    return "\n".join(separator.join(row) for row in table)


def test_namesakes_in_other_folders_are_never_mixed_up(dog):
    for side in ("train", "val"):
        put(f"set/images/{side}/001.jpg", dog["photo"])
    put("set/labels/train/001.txt", yolo_row(dog["points"]))
    assert [record["photo"] for record in fit("set/labels/train", "set/images")[1]] == ["train/001.jpg"]

    for video in ("vidA", "vidB"):
        put(f"labeled-data/{video}/img001.png", dog["photo"])
        rows = {f"labeled-data/{video}/img001.png": dog["points"]}
        put(f"labeled-data/{video}/CollectedData_me.csv", deeplabcut(rows, separator=";"))
    for images in (".", "labeled-data"):
        a, b = fit("labeled-data", images)[1]
        assert "vidA" in a["photo"] and "vidB" in b["photo"] and has_points(a, dog["points"])

    put("a.json", coco(dog, name="/data/upload/7/001.jpg"))
    assert "could be" in refused("a.json")
    shutil.rmtree("set/images/val")
    assert fit("a.json")[1][0]["photo"] == "set/images/train/001.jpg"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_tool_has_its_own_view_of_a_turned_photo(dog, orientation):
    """Ultralytics labels the upright photo, and DeepLabCut the stored pixels."""
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse

    def stored(image):
        image = image.copy()
        image.info["exif"] = exif.tobytes()
        return ImageOps.exif_transpose(image)

    places = np.array(stored(Image.fromarray(np.arange(SIZE[0] * SIZE[1], dtype=np.int32).reshape(SIZE[::-1]))))
    points = np.column_stack([np.floor(dog["points"][:, :2]) + 0.5, dog["points"][:, 2]]) * (dog["points"][:, 2:] > 0)
    turned = [[*np.argwhere(places == int(y) * SIZE[0] + int(x))[0, ::-1] + 0.5, flag] for x, y, flag in points]
    photo = stored(dog["photo"])
    exif[0x0112] = orientation
    put("images/dog.jpg", photo, exif=exif)
    put("labels/dog.txt", yolo_row(points))
    put("CollectedData.csv", deeplabcut({"images/dog.jpg": turned}))
    assert has_points(fit("labels")[1][0], points) and has_points(fit("CollectedData.csv")[1][0], points)


def test_yolo_names_and_confidences_are_read(dog):
    put("images/dog.jpg", dog["photo"])
    order = [*range(6, 12), *range(6), *range(12, 24)]  # the right legs first
    put("labels/dog.txt", yolo_row(dog["points"][order]))
    for titles in (LANDMARKS, DOG_POSE.titles):
        put("data.yaml", yaml.safe_dump({"kpt_shape": [24, 3], "kpt_names": {0: [titles[at] for at in order]}}))
        said, (record,) = fit(".")
        assert has_points(record, dog["points"]) and "Dogs: 1; masks: 0; skipped entries: 0" in said

    put("data.yaml", "")
    scored = np.column_stack([dog["points"][:, :2], np.where(dog["points"][:, 2], 0.93, 0.02)])
    put("labels/dog.txt", yolo_row(scored, 0.88))
    put("CollectedData.csv", deeplabcut({"images/dog.jpg": scored}, ("x", "y", "likelihood")))
    assert has_points(fit("labels")[1][0], dog["points"]) and has_points(fit("CollectedData.csv")[1][0], dog["points"])


def test_ambiguous_names_need_a_map(dog):
    put("dog.jpg", dog["photo"])
    titles = [title for title in AP10K.titles if title != "neck"]
    ours = [name for name in AP10K.keypoints if name in LANDMARKS]
    points = dog["points"][[LANDMARKS.index(name) for name in ours]]
    put("a.json", coco(dog, {"keypoints": points.ravel().tolist()}, titles=titles))
    assert "ambiguous keypoint names" in refused("a.json")
    put("MAP.JSON", dict(zip(titles, ours)))
    assert fit("a.json", ".", "--layout", "MAP.JSON")[1][0]["labels"]["layout"][1] == ours


def test_puppies_and_breeds_are_dogs_and_bears_are_not(dog):
    put("dog.jpg", dog["photo"])
    put("a.json", coco(dog, *({"category_id": i} for i in (1, 2, 3, 4)), categories=("dog", "puppy", "Beagle", "bear")))
    said, records = fit("a.json")
    assert len(records) == 3 and "1 of category bear" in said
    assert len(fit("a.json", ".", "--category", "bear")[1]) == 1


def test_bad_entries_are_named_and_boxes_are_no_masks(dog):
    put("dog.jpg", dog["photo"])
    stray, first = dog["points"].copy(), np.flatnonzero(dog["points"][:, 2])[0]
    stray[first, 0] = 900
    square = {"segmentation": [[10, 10, 300, 10, 300, 230, 10, 230]]}
    put("a.json", coco(dog, {"image_id": 99}, {"bbox": None}, square, {"keypoints": stray.ravel().tolist()}))
    said, (boxless, boxed, cut) = fit("a.json")
    assert "annotation 1" in said and "image_id 99" in said and "outside the photo, left out: dog.jpg: 1" in said
    assert has_points(boxless, dog["points"]) and boxed["iou"] is None
    stray[first] = 0
    assert has_points(cut, stray)


def _trimap(mask, dog, background, border):
    values = np.where(mask, dog, background).astype(np.uint8)
    values[ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask)] = border
    return Image.fromarray(values)


def _white_first(mask):
    image = Image.fromarray((~mask).astype(np.uint8)).convert("P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


MASKS = {
    "white first.png": _white_first,
    "ones.png": lambda mask: Image.fromarray(mask.astype(np.uint8)),
    "oxford.png": lambda mask: _trimap(mask, 1, 2, 3),
    "voc.png": lambda mask: _trimap(mask, 12, 0, 255),
    "soft.png": lambda mask: Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.GaussianBlur(1.5)),
    "lossy.jpg": lambda mask: Image.fromarray(mask * np.uint8(255)),
}


@pytest.mark.parametrize("form", MASKS)
def test_masks_as_tools_save_them(dog, form):
    put("photos/dog.jpg", dog["photo"])
    put("a.json", coco(dog))
    put(f"masks/dog{form[-4:]}", MASKS[form](dog["mask"]))
    said, (record,) = fit("a.json", "photos", "--masks", "masks")
    assert "masks: 1" in said and iou(decode_mask(record["labels"]["segmentation"]), dog["mask"]) > 0.95


def test_masks_must_match_and_neither_override_nor_merge_dogs(dog):
    put("dog.jpg", Image.fromarray(np.hstack([dog["photo"]] * 2)))
    twin = dog["points"] + [SIZE[0], 0, 0]
    own = {"segmentation": [[20, 20, 300, 30, 160, 220]]}
    content = coco(dog, {}, {"keypoints": twin.ravel().tolist()})
    content["images"][0]["width"] *= 2
    put("a.json", content)
    put("masks/cat.png", Image.fromarray(np.hstack([dog["mask"]] * 2)))
    assert "no mask there is named after" in refused("a.json", "--masks", "masks")
    shutil.move("masks/cat.png", "masks/dog.png")
    left, right = (decode_mask(r["labels"]["segmentation"]) for r in fit("a.json", ".", "--masks", "masks")[1])
    assert iou(left[:, : SIZE[0]], dog["mask"]) > 0.95 and not (left & right).any()
    content["annotations"][0] |= own
    put("a.json", content)
    kept = fit("a.json", ".", "--masks", "masks")[1][0]["labels"]["segmentation"]
    assert (decode_mask(kept) == decode_mask(own["segmentation"], (2 * SIZE[0], SIZE[1]))).all()


def test_train_names_what_it_cannot_use_and_goes_on(dog):
    content = coco(dog, {}, {"image_id": 2}, {"image_id": 3})
    content["images"] += [content["images"][0] | {"id": i, "file_name": f"{i}.jpg"} for i in (2, 3)]
    put("set/annotations.json", content)
    put("set/2.jpg", dog["photo"].rotate(90, expand=True))
    words = ("train", "set", "--out", "out", "--network", "hourglass", "--steps", 1)
    assert "dog.jpg: no such file" in in_process(*words, ok=False)
    put("set/dog.jpg", dog["photo"])
    assert "seed: expected 0 to" in in_process(*words, "--seed", -1, ok=False)
    put("out/.DS_Store", "")
    said = in_process(*words)
    assert "2.jpg: the labels are for (320, 240)" in said and "3.jpg: no such file" in said
    assert "The network is" in said and Path("out/network.npz").exists()


def test_predict_reads_what_phones_save_and_names_the_rest(dog):
    for name, kind in {"a.HEIC": "HEIF", "b.avif": "AVIF", "c.jfif": "JPEG"}.items():
        put(f"photos/{name}", dog["photo"], format=kind, quality=90)
        assert abs(read_photo(f"photos/{name}") - np.array(dog["photo"], float)).mean() < 4
    grey = np.array(dog["photo"].convert("L"))
    put("photos/d.tif", Image.fromarray(grey * np.uint16(16)))
    np.testing.assert_array_equal(read_photo("photos/d.tif")[..., 0], grey)
    put("photos/e.CR2", "raw")
    said = in_process("predict", "photos", "--out", "out", "--cropped", "--weights", "hourglass")
    assert "e.CR2" in said and "Dogs found: 4" in said


@pytest.mark.models
def test_a_photo_of_no_dog_gives_no_accepted_dog(data, tmp_path):
    (tmp_path / "photos").mkdir()
    for path in sorted((data / "photos/backgrounds").rglob("*.jpg"))[::40]:
        shutil.copy(path, "photos")
    assert "no dog found" in in_process("predict", "photos", "--out", "out", "--cropped", "--fit")
    assert not any(
        record["accepted"] for record in json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    )
    assert "no accepted fit" in in_process("pgt", "out", "--out", "pgt", ok=False)


def test_export_says_when_a_fit_was_rejected_and_refuses_options_that_would_do_nothing(dog, random):
    put("dog.jpg", dog["photo"])
    put(
        "a.json",
        coco(dog, {"keypoints": np.column_stack([random.uniform(0, 240, (24, 2)), [2] * 24]).ravel().tolist()}),
    )
    assert not fit("a.json")[1][0]["accepted"]
    assert "rejected fit" in in_process("export", "--fit", "out", "--out", "dog.glb")
    assert "--breed" in in_process("export", "--fit", "out", "--out", "dog.glb", "--breed", "pug", ok=False)
    assert "--motion" in in_process("export", "--out", "dog.glb", "--up", "z", ok=False)
    assert "seed: expected a whole number" in in_process("reproduce", "-p", "seed", "abc", ok=False)


def test_every_setting_does_what_it_says(dogs):
    assert not Settings(off=("silhouette",)).uses("colour")
    with pytest.raises(InputError, match="reference"):
        Settings(colour=True)
    kinds = ("vae", "gaussian")
    a, b = (fit_dog(dogs[0], Settings(solver="reference", kind=k, starts=1, off=("silhouette",))) for k in kinds)
    assert min(a.pck, b.pck) > 80 and abs(a.dog.pose - b.dog.pose).max() > 0.05
