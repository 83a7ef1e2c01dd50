"""The floor, the guesser, the learned breeds and coats, and what an owner gets."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import in_process
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from rgbtdog_lib import Camera, Dog, DogModel, InputError, Settings, StoredSet, authored_coat, fit_dog
from rgbtdog_lib.body.breeds import BREEDS, CONTROLS
from rgbtdog_lib.body.floor import POSTURES, Floor, grounded
from rgbtdog_lib.body.learned import learned_breeds
from rgbtdog_lib.body.skeleton import EARS, MOVING, TOES, UNKNOWN, UP, J
from rgbtdog_lib.coat.photographed import PhotoCoats
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.fit import soundness
from rgbtdog_lib.fit.batch import fit_all, fit_of
from rgbtdog_lib.fit.coat import coat_in_view
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.fit.impression import Impression
from rgbtdog_lib.labels.landmarks import labelled_rendering
from rgbtdog_lib.labels.layouts import LANDMARKS, STANFORD
from rgbtdog_lib.labels.masks import box_of, encode_mask
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.labels.regions import LEGS, region_of
from rgbtdog_lib.learn.breeds import commonest
from rgbtdog_lib.learn.guesser import Guesser
from rgbtdog_lib.learn.guesser_training import Lesson, Truth, train_guesser
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import predict, predict_many
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.render.camera import framed, view
from rgbtdog_lib.render.renderer import Light, render
from rgbtdog_lib.report.figurine import fitted_figurine, stood_up
from rgbtdog_lib.report.gltf import TO_GLTF
from rgbtdog_lib.store.images import photo_zoom, read_ids

SAMPLES = Path(__file__).parent / "samples"


def posed(motion, breed="labrador", azimuth=0.9, elevation=0.55):
    """A dog in the camera's frame, its floor's normal, and its exact labels."""
    dog, camera, turn = (
        authored_clip(motion, 7).dog(-1, Dog.of_breed(breed)),
        Camera.centred(320, zoom=1.6),
        view(azimuth, elevation),
    )
    dog = framed(grounded(dog), camera, turn)
    seen = render(dog, camera)
    labels = labelled_rendering("dog", dog, camera, seen.depth).but(segmentation=encode_mask(seen.silhouette))
    return dog, turn.apply(UP), labels


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(a @ b, -1, 1)))


def glb_json(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack("<I", data[12:16])[0]])


def test_a_released_shape_of_31_numbers_means_what_it_did(body, random):
    shape = random.normal(size=31)
    np.testing.assert_allclose(
        Dog(shape).points(), body.template + np.tensordot(shape, body.directions[:31], 1), atol=1e-6
    )
    vertices = DogModel()(beta=shape[None, :10], controls=shape[None, 10:]).vertices[0]
    np.testing.assert_allclose(vertices, Dog(shape).points()[:2426], atol=1e-5)
    with pytest.raises(InputError, match="shape: expected"):
        Dog(shape[:30])


@pytest.mark.parametrize("motion", ["stand", "sit", "lie"])
def test_labels_alone_give_the_posture_and_a_floor_that_holds_the_dog_up(motion):
    _, up, labels = posed(motion)
    fit = fit_dog(labels)
    torso = fit.dog.points()[fit.dog.body.faces[fit.dog.body.parts == 1]]
    is_held_up = fit.floor.heights(torso).min() < 0.02 if motion == "lie" else soundness.paws_down(fit) >= 3
    assert fit.floor.posture == motion and is_held_up
    assert degrees(fit.floor.normal, up) < degrees(view(0, 0.25).apply(UP), up) / 2
    dog, _ = stood_up(fit)
    np.testing.assert_allclose(dog.points()[:, 2], fit.floor.heights(fit.dog.points()), atol=1e-9)
    assert dog.points()[:2426, 2].min() == pytest.approx(0, abs=1e-9)


def test_a_dog_that_was_fitted_without_a_floor_gets_one():
    dog, up, labels = posed("stand")
    assert degrees(Fit(labels, Camera.centred(320), [dog]).floor.normal, up) < 3
    (record,) = read_coco(SAMPLES / "fits")["annotations"]
    assert "floor" not in record and fitted_figurine(SAMPLES / "fits", coat="black").dog.points()[:, 2].min() > -1e-9


def true_impression(dog, up, labels, posture):
    truth = Truth.of_dog(dog, Camera.centred(320, zoom=1.6), Floor.under(dog, up, posture), labels.extent)
    rotation = Rotation.from_matrix(truth.rotation).as_rotvec()
    spreads = np.full(len(CONTROLS), 0.3), np.full(3 * len(MOVING), 0.2), np.full(2, 0.05)
    return Impression(
        truth.controls, spreads[0], truth.angles, spreads[1], rotation, 0.1, truth.up, spreads[2], truth.postures, 1
    )


def test_an_impression_settles_what_the_labels_cannot_and_lets_a_dog_fly():
    dog, up, labels = posed("stand", "dachshund", azimuth=0.2)
    alone, helped = fit_dog(labels), fit_dog(labels, impression=true_impression(dog, up, labels, "stand"))
    errors = [soundness.distance(soundness.at_rest(fit.dog), soundness.at_rest(dog)) for fit in (alone, helped)]
    assert errors[1] < min(errors[0] / 2, 0.02) and degrees(helped.floor.normal, up) < 2 and helped.iou > 88

    flying = fit_dog(labels, impression=true_impression(dog, up, labels, "jump"))
    assert flying.floor.posture == "jump" and stood_up(flying)[0].points()[:, 2].min() > 0.05
    with pytest.raises(InputError, match="only the fast solver"):
        fit_dog(labels, Settings(solver="reference"), impression=true_impression(dog, up, labels, "stand"))


def test_synth_sets_every_build_down_on_both_ends():
    captured = authored_clip("sit", 7).dog(-1, Dog.of_breed("dachshund"))
    gaps = [np.ptp(dog.joints()[TOES, 2]) for dog in (captured, grounded(captured))]
    assert gaps[1] < gaps[0] / 2


def test_the_measures_of_breeds_can_fail(body, random):
    names = np.repeat(["pug", "greyhound", "corgi"], 8)
    noise = np.append(np.zeros((24, 10)), random.normal(0, 0.2, (24, len(CONTROLS))), 1)
    dogs = [Dog(body.breed(name) + quirks) for name, quirks in zip(names, noise)]
    (right, tight), (shuffled, wide) = (
        soundness.against_breeds(dogs, each) for each in (names, random.permutation(names))
    )
    assert right.all() and shuffled.mean() < 0.6 and tight < 0.025 < 0.06 < wide


def test_the_guesser_learns_what_is_known_and_its_answer_mirrors(random, tmp_path):
    kinds = np.arange(48) % 2
    glances = (random.normal(size=(2, 1, 384))[kinds] * np.ones((100, 1))).astype(np.float16)
    dog, up, labels = posed("sit")
    truth = Truth.stacked([Truth.of_dog(dog, Camera.centred(320), Floor.under(dog, up, "sit"), labels.extent)] * 48)
    truth.controls[:] = 2.0 * kinds[:, None] - 1
    truth.controls[:, 1] = truth.angles[::4] = np.nan
    guesser = Guesser.load(train_guesser([Lesson(glances, truth)], 60, out=tmp_path))
    low, high = (guesser.impression(glances[[kind]]) for kind in (0, 1))
    assert low.controls[0] < -0.6 and high.controls[0] > 0.6 and abs(high.controls[1]) < 0.5
    assert POSTURES[low.postures.argmax()] == "sit" and degrees(low.up, truth.up[0]) < 10

    both = guesser.impression(glances[[0, 0]])  # a picture that is its own mirror image shows a symmetric dog
    pose = np.zeros((43, 3))
    pose[MOVING] = both.angles.reshape(-1, 3)
    assert abs(both.up[0]) < 1e-6 and abs(pose[J["Head"], [0, 2]]).max() < 1e-6


@pytest.mark.models
def test_the_shipped_guesser_improves_builds_and_a_batch_changes_little(bank):
    whole = tuple(name for name in INGREDIENTS if name != "occluders")
    samples = [draw_sample(Sources(bank), index, 2**30, use=whole) for index in range(30)]
    network, guesser = load_network(), Guesser.load()
    boxes = [box_of(sample.labels.silhouette) for sample in samples]
    found = predict_many([network], [sample.image for sample in samples], boxes)
    single = predict([network], samples[-1].image, boxes[-1])
    assert (
        np.median(abs(single.keypoints - found[-1].keypoints)) < 0.2 and (single.parts == found[-1].parts).mean() > 0.99
    )

    def errors(guesser):
        fits = [fit_dog(dog.labels("dog", STANFORD), impression=dog.impression(guesser)) for dog in found]
        shapes = [soundness.distance(soundness.at_rest(f.dog), soundness.at_rest(s.dog)) for f, s in zip(fits, samples)]
        return np.mean([shapes, [degrees(f.floor.normal, s.floor.normal) for f, s in zip(fits, samples)]], 1)

    (shape, floor), (shape_without, _) = errors(guesser), errors(None)
    usual = np.mean([degrees(view(0, 0.25).apply(UP), sample.floor.normal) for sample in samples])
    average = np.mean([soundness.distance(soundness.at_rest(Dog()), soundness.at_rest(s.dog)) for s in samples])
    # Over six sets of 30 such dogs, the first ratio ran from 0.67 to 0.88.
    assert shape < 0.95 * shape_without and shape < 0.85 * average and floor < usual


def test_the_learned_breeds_differ_as_their_standards_do():
    assert len(learned_breeds()) == 120 and not set(learned_breeds()) & set(BREEDS)
    ratio = {
        name: soundness.height_over_length(Dog.of_breed(name))
        for name in ("Basset", "pembroke", "Labrador retriever", "doberman")
    }
    assert (
        ratio["Basset"] < 0.72
        and ratio["pembroke"] < 0.85
        and min(ratio["Labrador retriever"], ratio["doberman"]) > 0.88
    )

    def ear_rise(name):
        joints = Dog.of_breed(name).joints()
        return joints[J["LeftEarEnd"], 2] - joints[J["LeftEar"], 2]

    assert ear_rise("basset") < 0 < ear_rise("pembroke")
    pale, dark = (learned_breeds()[name].colours.mean() for name in ("samoyed", "newfoundland"))
    assert pale > 0.65 and dark < 0.25
    with pytest.raises(InputError, match=r"such as .*golden_retriever.*got 'retriever'"):
        Dog.of_breed("retriever")


def test_the_commonest_coat_is_not_the_average(random):
    assert commonest(np.append(random.normal(0, 0.05, (12, 1)), random.normal(1, 0.05, (8, 1)), 0)).max() < 12


def test_a_coat_space_is_learned_through_gaps_and_fills_them(random):
    pattern = random.normal(0, 0.1, (2, 2426, 3))
    coats = 0.5 + np.tensordot(random.normal(size=(81, 2)), pattern, 1).clip(-0.5, 0.5)
    seen = (random.random((81, 2426)) < 0.5).astype(float)
    space = PhotoCoats.of((coats * seen[..., None])[1:], seen[1:])
    filled = space.colours(space.gamma(coats[0] * seen[0, :, None], seen[0]))
    assert abs(filled - coats[0])[seen[0] == 0].mean() < 0.25 * abs(coats[0] - 0.5).mean()


def test_the_light_is_taken_out_of_a_lifted_coat(body):
    dog, up, labels = posed("stand", azimuth=1.5, elevation=0.1)
    camera = Camera.centred(320, zoom=1.6)
    fit = Fit(labels, camera, [dog], Floor.under(dog, up))
    plain = np.full_like(authored_coat("black"), 0.6)
    seen = render(dog, camera, plain, Light((-0.3, -0.9, -0.3), (0.6,) * 3, (0.45,) * 3))
    colours, known = coat_in_view(fit, seen.image)
    lit = seen.image[seen.silhouette].mean(1)
    assert colours[known > 0.5].std() / colours[known > 0.5].mean() < 0.5 * lit.std() / lit.mean()


def test_what_a_portrait_does_not_show_is_recorded_and_kept_out_of_pgt(dogs, tmp_path):
    on_the_head = np.array([region_of(name) == "head" for name in LANDMARKS])
    portrait = dogs[0].but(visible=dogs[0].visible & on_the_head)
    fits = fit_all([portrait], out=tmp_path / "fits", jobs=1)
    (record,) = read_coco(fits)["annotations"]
    assert record["accepted"] and record["guessed"] == [*LEGS, "torso", "tail", "neck"]
    assert "guessed: left front" in in_process("export", "--fit", fits, "--out", tmp_path / "dog.obj")

    example = StoredSet(write_pgt(fits, out=tmp_path / "pgt", jobs=1))[0]
    (written,) = read_coco(tmp_path / "pgt")["annotations"]
    flags = np.reshape(written["keypoints"], (43, 3))[:, 2]
    assert not flags[TOES].any() and not example.weights[TOES].any() and flags[J["Nose"]] and example.weights[J["Nose"]]
    torso = read_ids(fits / record["parts_file"]) == 1
    assert torso.any() and (example.parts[torso] == UNKNOWN).all()
    assert 1 in StoredSet(write_pgt(fits, out=tmp_path / "whole", guesses=True, jobs=1))[0].parts


@pytest.mark.parametrize(
    ("size", "tags", "zoom"),
    [
        ((300, 200), {"FocalLengthIn35mmFilm": 72}, 2.0),
        ((200, 300), {"FocalLengthIn35mmFilm": 72}, 2.0),
        (
            (300, 200),
            {
                "FocalLength": 50.0,
                "FocalPlaneXResolution": 2000.0,
                "FocalPlaneResolutionUnit": 3,
                "ExifImageWidth": 4000,
            },
            2.5,
        ),
        ((300, 270), {"FocalLengthIn35mmFilm": 72}, None),
        ((300, 200), {"FocalLengthIn35mmFilm": 0, "FocalLength": 4.2}, None),
        ((300, 200), {}, None),
    ],
)
def test_the_focal_length_comes_from_exif_unless_the_photo_was_cropped(size, tags, zoom, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", size).save(tmp_path / "a.jpg", exif=exif)
    assert photo_zoom(tmp_path / "a.jpg") == (zoom and pytest.approx(zoom, rel=1e-3))


def test_a_glb_carries_the_photos_camera_and_a_dog_can_be_stood_up_and_walked(fitted, tmp_path):
    in_process("export", "--fit", fitted, "--out", tmp_path / "dog.glb")
    content, fit = glb_json(tmp_path / "dog.glb"), fit_of(read_coco(fitted)["annotations"][0])
    node, lens = content["nodes"][-1], content["cameras"][0]["perspective"]
    figurine = fitted_figurine(fitted)
    x, y, z = (
        Rotation.from_quat(node["rotation"]).inv().apply(figurine.dog.joints()[:, TO_GLTF] - node["translation"]).T
    )
    pixels = 160 + 160 * np.column_stack([x, -y]) / -z[:, None] / np.tan(lens["yfov"] / 2)
    np.testing.assert_allclose(pixels, fit.rendering.keypoints_2d, atol=1e-3)

    standing = figurine.standing().dog
    np.testing.assert_array_equal(standing.pose[EARS], fit.dog.pose[EARS])
    assert standing.joints()[TOES, 2].max() < 0.03
    in_process("export", "--fit", fitted, "--pose", "stand", "--motion", "trot", "--out", tmp_path / "trot.glb")
    assert glb_json(tmp_path / "trot.glb")["animations"] and "cameras" not in glb_json(tmp_path / "trot.glb")
    assert "expected one of stand" in in_process("export", "--pose", "beg", "--out", tmp_path / "a.glb", ok=False)

    for breed, is_marked in (("corgi", False), ("Shih-Tzu", True)):
        in_process("export", "--breed", breed, "--out", tmp_path / "breed.glb")
        assert ("non-commercial" in glb_json(tmp_path / "breed.glb")["asset"]["copyright"]) == is_marked


def test_synth_without_data_uses_nothing_that_was_learned_from_photos(tmp_path, monkeypatch):
    from rgbtdog_lib.datasets import gather

    monkeypatch.setattr(gather, "learned_breeds", None)
    monkeypatch.setattr(PhotoCoats, "shipped", None)
    in_process("synth", "--count", 3, "--size", 64, "--jobs", 1, "--out", tmp_path)
    assert "non-commercial" not in (tmp_path / "README.md").read_text()


def test_overlays_are_named_after_their_photos_and_show_the_3d_dog(dogs, tmp_path):
    (tmp_path / "in/walk").mkdir(parents=True)
    for name in ("rex.jpg", "rex.png", "walk/rex.png"):
        Image.open(dogs[0].photo).save(tmp_path / "in" / name)
    said = in_process(
        "predict", tmp_path / "in", "--out", tmp_path / "out", "--cropped", "--fit", "--weights", "hourglass"
    )
    overlays = tmp_path / "out/overlays"
    assert {path.relative_to(overlays).as_posix() for path in overlays.rglob("*.jpg")} == {
        "rex-1.jpg",
        "rex-2.jpg",
        "walk/rex.jpg",
    }
    assert Image.open(overlays / "walk/rex.jpg").width == 320 + 2 * 240 and "Their fits: " in said
