import json

import numpy as np
import pytest
from conftest import stanford_entries
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from rgbtdog_lib import InputError, read_labels
from rgbtdog_lib.body.skeleton import UNKNOWN
from rgbtdog_lib.labels import metrics
from rgbtdog_lib.labels.collection import Collection, splits
from rgbtdog_lib.labels.layouts import ANIMAL_POSE, ANIMAL_POSE_XML, AP10K, BADJA, LANDMARKS
from rgbtdog_lib.labels.masks import decode_mask, encode_mask
from rgbtdog_lib.store.images import read_photo, write_image


def named(dog):
    return {name: tuple(xy.round(1)) for name, xy, seen in zip(dog.layout.keypoints, dog.xy, dog.visible) if seen}


def rows(dog, names):
    return [[*named(dog)[name], 1] if name in named(dog) else [0, 0, 0] for name in names]


def as_coco(dog, folder):
    content = {
        "images": [{"id": 7, "file_name": dog.file_name, "width": 320, "height": 320}],
        "categories": [{"id": n, "name": name, "keypoints": AP10K.titles} for n, name in ((1, "fox"), (8, "dog"))],
        "annotations": [
            {"image_id": 7, "category_id": n, "keypoints": np.ravel(rows(dog, AP10K.keypoints)).tolist()}
            for n in (1, 8)
        ],
    }
    (folder / "a.json").write_text(json.dumps(content), encoding="utf-8-sig")
    return folder / "a.json", AP10K.keypoints


def as_animal_pose(dog, folder):
    entry = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 110, 70], "keypoints": rows(dog, ANIMAL_POSE.keypoints)}
    categories = [{"id": 1, "name": "dog", "keypoints": ANIMAL_POSE.titles}]
    (folder / "a.json").write_text(
        json.dumps({"images": {"1": dog.file_name}, "annotations": [entry], "categories": categories})
    )
    return folder / "a.json", ANIMAL_POSE.keypoints


def as_xml(dog, folder):
    points = zip(ANIMAL_POSE_XML.titles, rows(dog, ANIMAL_POSE_XML.keypoints))
    (folder / "a.xml").write_text(
        f"<annotation><image>{dog.file_name.split('/')[1][:-4]}</image><category>dog</category>"
        '<visible_bounds xmin="10" ymin="20" width="100" height="50"/><keypoints>'
        + "".join(f'<keypoint name="{n}" x="{x}" y="{y}" visible="{v}"/>' for n, (x, y, v) in points)
        + "</keypoints></annotation>"
    )
    return folder, ANIMAL_POSE_XML.keypoints


def as_web_xml(dog, folder):
    """The other half of Animal-Pose's first release has its own names, and calls the box's top `xmax`."""
    found, text = as_xml(dog, folder), (folder / "a.xml").read_text()
    for theirs, other in {"_EarBase": "_ear", "TailBase": "Tail", "_Elbow": "_elbow", "ymin": "xmax"}.items():
        text = text.replace(theirs, other)
    (folder / "a.xml").write_text(text)
    return found


def as_yolo(dog, folder):
    numbers = [
        0,
        60 / 320,
        45 / 320,
        100 / 320,
        50 / 320,
        *(np.array(rows(dog, LANDMARKS)) * [1 / 320, 1 / 320, 2]).ravel(),
    ]
    (folder / f"{dog.file_name.split('/')[1][:-4]}.txt").write_bytes(
        (" ".join(map(str, numbers)) + "\r\n\r\n").encode()
    )
    return folder, LANDMARKS


def as_deeplabcut(dog, folder, separator=";"):
    cells = [str(v) if seen else "" for x, y, seen in rows(dog, LANDMARKS) for v in (x, y)]
    table = [
        ["scorer", "", *["me"] * 48],
        ["bodyparts", "", *np.repeat(LANDMARKS, 2)],
        ["coords", "", *"xy" * 24],
        [*dog.file_name.split("/"), *cells],
    ]
    (folder / "a.csv").write_text("\n".join(separator.join(row) for row in table))
    return folder / "a.csv", LANDMARKS


def as_badja(dog, folder):
    points = np.array(rows(dog, BADJA.keypoints))
    entry = {"image_path": dog.file_name, "segmentation_path": "none.png", "joints": points[:, 1::-1].tolist()}
    (folder / "a.json").write_text(json.dumps([entry | {"visibility": (points[:, 2] > 0).tolist()}]))
    return folder / "a.json", BADJA.keypoints


@pytest.mark.parametrize("write", [as_coco, as_animal_pose, as_xml, as_web_xml, as_yolo, as_deeplabcut, as_badja])
def test_every_format_gives_the_same_keypoints(dogs, stand_ins, tmp_path, write):
    path, names = write(dogs[0], tmp_path)
    (read,) = read_labels(path, stand_ins.folder)
    assert read.file_name == dogs[0].file_name
    assert named(read) == {name: xy for name, xy in named(dogs[0]).items() if name in names} != {}
    if write in (as_animal_pose, as_xml, as_web_xml, as_yolo):
        np.testing.assert_allclose(read.box, [10, 20, 100, 50])


def test_a_custom_layout_is_a_name_map_and_masks_can_be_pngs(dogs, stand_ins, tmp_path):
    path, _ = as_deeplabcut(dogs[0], tmp_path, ",")
    path.write_text(path.read_text().replace("nose", "snout"))
    with pytest.raises(InputError, match="unknown keypoint names"):
        read_labels(path, stand_ins.folder)
    (tmp_path / "map.json").write_text(json.dumps({name.replace("nose", "snout"): name for name in LANDMARKS}))
    write_image((tmp_path / "masks" / dogs[0].file_name).with_suffix(".png"), dogs[0].mask * np.uint8(255))
    (read,) = read_labels(path, stand_ins.folder, str(tmp_path / "map.json"), tmp_path / "masks")
    assert named(read) == named(dogs[0]) and (read.mask == dogs[0].mask).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "valid JSON"),
        ("[]", "no labelled dog"),
        ('[{"img_width": 3}]', "'img_height' is missing"),
        ("{}", "'images' is missing"),
        ("7", "not a label file"),
    ],
)
def test_a_damaged_label_file_is_named(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=rf"bad\.json(, entry 1)?: .*{message}"):
        read_labels(tmp_path / "bad.json", tmp_path)


@settings(derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_run_lengths_are_pycocotools(mask):
    np.testing.assert_array_equal(decode_mask(encode_mask(mask)), mask)


def test_polygons_and_short_runs(dogs, stand_ins, tmp_path):
    assert decode_mask([[2, 1, 7, 1, 7, 4, 2, 4]], (9, 6)).sum() == 15
    (entry,) = stanford_entries(dogs[:1])
    (tmp_path / "a.json").write_text(json.dumps([entry | {"seg": entry["seg"][:40]}]))
    with pytest.raises(InputError, match="runs do not cover"):
        _ = read_labels(tmp_path / "a.json", stand_ins.folder)[0].mask


@pytest.mark.parametrize("form", ["exif", "rgba", "grey", "cmyk", "16-bit", "webp"])
def test_photos_as_people_save_them(dogs, stand_ins, tmp_path, form):
    clean = Image.open(stand_ins.folder / dogs[0].file_name).crop((0, 0, 320, 200))
    clean = clean.convert("L").convert("RGB") if form in ("grey", "16-bit") else clean
    exif = Image.Exif()
    exif[0x0112] = 6
    name, image, options = {
        "exif": ("a.png", clean.rotate(90, expand=True), {"exif": exif}),
        "rgba": ("a.png", clean.convert("RGBA"), {}),
        "grey": ("a.png", clean.convert("L"), {}),
        "cmyk": ("a.tif", clean.convert("CMYK"), {}),
        "16-bit": ("a.png", Image.fromarray(np.array(clean)[..., 0] * np.uint16(257)), {}),
        "webp": ("a.webp", clean, {"lossless": True}),
    }[form]
    image.save(tmp_path / name, **options)
    np.testing.assert_array_equal(read_photo(tmp_path / name), clean)


def test_metrics_on_cases_worked_by_hand(dogs, random):
    truth = np.zeros((43, 2))
    truth[[8, 14]] = [[100, -30], [100, 30]]
    assert (
        metrics.joint_hits(truth + np.array([19, 0]), truth).all()
        and not metrics.joint_hits(truth + np.array([0, 21]), truth).any()
    )
    step = np.array([np.sqrt(dogs[0].mask.sum()), 0])
    assert [metrics.mean(metrics.landmark_hits(dogs[0].xy + share * step, dogs[0])) for share in (0.149, 0.151)] == [
        1,
        0,
    ]
    counts = metrics.overlaps(np.array([0, 1, 1, 2]), np.array([0, 0, 1, UNKNOWN]), 3)
    np.testing.assert_array_equal(metrics.class_iou(counts[None]), [50, 50, np.nan])
    points = random.normal(size=(43, 3))
    assert (
        metrics.procrustes_error(3 * points[:, [1, 2, 0]] + 1, points)
        < 1e-9
        < 0.5
        < metrics.procrustes_error(-points, points)
    )


def test_the_real_collection_and_its_split(data):
    photos = Collection(data / "photos")
    sides = [photos.split_of(dog.file_name) for dog in photos.dogs()]
    assert [sides.count(side) for side in ("train", "val", "test")] == [201, 37, 81]
    assert sum(dog.mask is not None for dog in photos.dogs()) == 48
    assert (len(photos.video()), len(photos.pascal_parts()), len(photos.pet_masks("test"))) == (12, 13, 20)
    assert len(read_labels(data / "photos/ap10k/test_ap10k.json", data / "photos/ap10k", species="all")) == 2


def test_a_photo_in_two_sets_is_on_one_side():
    sides = {}
    for name, side in splits().items():
        if name.startswith(("animal_pose", "pascal_part")):
            assert sides.setdefault(name.split("/")[-1], side) == side
