import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from conftest import cli, files_in
from PIL import Image
from scipy.ndimage import center_of_mass

from rgbtdog_lib import LiveSet, StoredSet
from rgbtdog_lib.body.skeleton import UNKNOWN, J
from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.capture.photos import FEW, predict_all
from rgbtdog_lib.capture.tracking import Tracker
from rgbtdog_lib.datasets.examples import Example
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.datasets.synth import Plan, write_synth
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.masks import decode_mask
from rgbtdog_lib.labels.metrics import iou, landmark_hits, mean
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.learn import training
from rgbtdog_lib.learn.augment import CHANCES, augmented
from rgbtdog_lib.learn.baseline import AverageDog
from rgbtdog_lib.learn.crops import Batch, cut_crops, draw_batch
from rgbtdog_lib.learn.detector import find_dogs
from rgbtdog_lib.learn.head import outline_and_parts
from rgbtdog_lib.learn.heatmaps import gaussians, peaks
from rgbtdog_lib.learn.hourglass import Hourglass, part_entropy
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.outlines import outlined
from rgbtdog_lib.learn.prediction import predict, predict_cropped
from rgbtdog_lib.learn.scoring import against_labels, calibration
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.store.images import read_photo
from rgbtdog_lib.store.pretrained import BACKBONE, DETECTOR, pretrained
from rgbtdog_lib.store.videos import Frame

SMALL = partial(Hourglass, features=16, size=64)


@pytest.fixture(scope="module")
def examples(bank):
    return LiveSet(4, Sources(bank), size=96)


@pytest.fixture(scope="module")
def crops(examples, tmp_path_factory):
    return cut_crops(examples, 64, Hourglass.prepared, out=tmp_path_factory.mktemp("crops"))


def test_interrupted_cropping_goes_on_to_the_same_crops(examples, crops, tmp_path, monkeypatch):
    cropped, calls = Example.cropped, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return cropped(*arguments)

    monkeypatch.setattr(Example, "cropped", counted)
    with pytest.raises(KeyboardInterrupt):
        cut_crops(examples, 64, Hourglass.prepared, out=tmp_path)
    again = cut_crops(examples, 64, Hourglass.prepared, out=tmp_path)
    assert len(calls) < 30 + len(crops.images) / 2
    np.testing.assert_equal(again.arrays(), crops.arrays())


def test_heatmaps_give_their_keypoints_back():
    xy = torch.rand(2, 67, 2, generator=torch.manual_seed(0)) * 0.8 + 0.1
    np.testing.assert_allclose(peaks(gaussians(xy, 32, 0.8))[0], xy, atol=0.002)


def test_unknown_pixels_teach_nothing():
    logits = torch.zeros(1, 24, 2, 2, requires_grad=True)
    part_entropy(logits, torch.tensor([[[3, UNKNOWN], [UNKNOWN, UNKNOWN]]], dtype=torch.uint8)).backward()
    assert logits.grad.any(1).flatten().tolist() == [True, False, False, False]
    assert part_entropy(logits, torch.full((1, 2, 2), UNKNOWN, dtype=torch.uint8)) == 0


@pytest.mark.parametrize("name", CHANCES)
def test_each_augmentation_keeps_pixels_and_labels_together(name, random):
    images, parts, keypoints = (
        np.full((1, 32, 32, 3), (40, 90, 60), np.uint8),
        np.zeros((1, 32, 32), np.uint8),
        np.zeros((1, 67, 2)),
    )
    images[0, 4:9, 20:25], parts[0, 4:9, 20:25], keypoints[0, J["LeftFinger"]] = 250, 5, (22.5, 6.5)
    after = augmented(Batch(images, parts, (parts > 0) * np.uint8(255), keypoints, np.ones((1, 67))), random, {name: 1})
    joint, part = ("RightFinger", 9) if "flip" in name else ("LeftFinger", 5)
    x, y = after.keypoints[0, J[joint]].astype(int)
    assert after.images[0, y, x].min() > 180 and after.parts[0, y, x] == part and (after.images != images).any()
    np.testing.assert_array_equal(after.outlines > 0, after.parts > 0)


@pytest.mark.parametrize("seed", range(4))
def test_a_jittered_crop_keeps_pixels_and_labels_together(seed):
    image, parts = np.zeros((300, 400, 3), np.uint8), np.zeros((300, 400), np.uint8)
    image[70:80, 250:260], parts[70:80, 250:260] = 255, 1
    whole = Example(image, parts, 255 * parts, np.full((67, 2), (255, 75)), np.ones(67), np.array([90, 50, 200, 200]))
    cut = whole.cropped(128, np.random.default_rng(seed))
    for pixels in (cut.image[..., 0], cut.parts, cut.outline):
        np.testing.assert_allclose(np.add(center_of_mass(pixels)[::-1], 0.5), cut.keypoints[0], atol=0.5)


def test_a_photo_without_a_mask_teaches_our_head_parts_and_its_outline_only_as_a_last_resort():
    pulls = []
    for outlines in ([255, 255], [139, 139], [139, 255]):
        logits, parts = torch.zeros(2, 24, 1, 1, requires_grad=True), torch.full((2, 1, 1), 3)
        outline_and_parts(logits, parts, torch.tensor(outlines).view(2, 1, 1)).backward()
        pulls.append(logits.grad[0, [0, 3], 0, 0].tolist())
    (sure, guessed, beside_a_mask), parts = zip(*pulls)
    assert len(set(parts)) == 1 and parts[0] < 0 == beside_a_mask < guessed < 0.1 * sure


def test_mixed_draws_its_sets_in_proportion(crops, random):
    marked = crops._replace(weights=np.zeros_like(crops.weights))
    assert (draw_batch([marked, crops], [0.17, 0.83], 1000, random).weights == 0).mean() == pytest.approx(
        0.17, abs=0.03
    )


def test_training_learns_and_resumes_to_the_same_weights(examples, tmp_path, monkeypatch):
    def trained(name):
        return load_network(train(SMALL, [examples], [1], 120, out=tmp_path / name))

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    whole, save = trained("whole"), training.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "SAVE_EVERY", 100)
        patch.setattr(training, "save_checkpoint", save_and_stop)
        trained("resumed")
    assert trained("resumed").hash == whole.hash
    assert whole.notes["history"][-1]["parts"] < 0.8 * whole.notes["history"][0]["parts"]


def test_two_processes_train_under_torchrun(tmp_path):
    write_synth(Plan(3, size=64), out=tmp_path / "set", jobs=1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    words = [
        "-m",
        "rgbtdog_lib",
        "train",
        tmp_path / "set",
        "--out",
        tmp_path / "out",
        "--network",
        "hourglass",
        "--steps",
        "3",
    ]
    subprocess.run(
        [*launch, *words],
        check=True,
        timeout=180,
        env=os.environ
        | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""},
    )
    assert set(files_in(tmp_path / "out")) == {"job.json", "network.npz", "curves.png"}
    assert load_network(tmp_path / "out/network.npz").notes["steps"] == 3


def test_your_own_coco_keypoints_are_a_training_set(tmp_path):
    write_synth(Plan(2, size=64, layout="stanford-extra"), out=tmp_path, jobs=1)
    ours = StoredSet(tmp_path)[0]
    content = json.loads((tmp_path / "annotations.json").read_text())
    (tmp_path / "annotations.json").write_text(json.dumps(content | {"info": {}}))
    theirs = StoredSet(tmp_path)[0]
    assert 0 < (theirs.weights > 0).sum() <= 24 and ((theirs.parts == UNKNOWN) == (ours.parts > 0)).all()
    np.testing.assert_allclose(theirs.keypoints[theirs.weights > 0], ours.keypoints[theirs.weights > 0], atol=0.01)


def test_the_average_dog_ignores_the_picture_and_loses_to_a_network(stand_ins, bank):
    average, dogs = AverageDog(LiveSet(40, Sources(bank), size=64)), stand_ins.test_dogs()
    found, blind = (predict([average], photo, dogs[0].extent) for photo in (dogs[0].picture(), 0 * dogs[0].picture()))
    np.testing.assert_equal(vars(found), vars(blind))
    trivial, trained = (against_labels([network], dogs) for network in (average, load_network("hourglass")))
    assert all(0 < mean(trivial[score]) < mean(trained[score]) for score in ("Avg", "IoU"))


def test_no_scored_animal_shares_a_photo_with_a_training_dog(data):
    photos = Collection(data / "photos")
    assert {photos.split_of(animal.file_name) for animal in photos.other_species()} == {"test"}


def test_the_small_shipped_network_finds_rendered_dogs(stand_ins):
    network, dogs = load_network("hourglass"), stand_ins.dogs()
    found = [predict([network], read_photo(stand_ins.folder / dog.file_name), dog.extent) for dog in dogs]
    assert mean([iou(f.parts > 0, dog.mask) for f, dog in zip(found, dogs)]) > 0.7
    assert mean([mean(landmark_hits(f.keypoints[43:], dog)) for f, dog in zip(found, dogs)]) > 0.3


@pytest.mark.models
def test_a_photo_becomes_a_3d_dog_at_any_size_and_an_empty_one_says_so(data, tmp_path, caplog):
    photos = Collection(data / "photos")
    dog = next(dog for dog in photos.stanford() if photos.split_of(dog.file_name) == "train")
    (folder := tmp_path / "in").mkdir()
    image = Image.open(photos.folder / dog.file_name)
    image.save(folder / "a.png")
    image.resize((6 * image.width, 6 * image.height)).save(folder / "b.jpg")
    Image.open(photos.backgrounds()[0]).save(folder / "c.png")
    (folder / "d.jpg").write_text("damaged")
    predict_all(folder, tmp_path / "out", layout="stanford-extra", fit=True)
    small, large = read_coco(tmp_path / "out")["annotations"]
    assert "c.png: no dog found" in caplog.text and "d.jpg" in caplog.text
    assert small["accepted"] and iou(decode_mask(small["segmentation"]), dog.mask) > 0.8
    assert mean(landmark_hits(np.array(large["source_keypoints"]) / 6, dog)) > 0.8
    cli("export", "--fit", tmp_path / "out", "--id", small["id"], "--out", tmp_path / "dog.glb")
    assert (tmp_path / "dog.glb").read_bytes()[:4] == b"glTF"
    assert len(find_dogs(np.hstack([np.array(image)] * 2))) == 2
    assert iou(predict_cropped([load_network()], np.array(image)).parts > 0, dog.mask) > 0.8


@pytest.mark.models
def test_a_scene_with_a_dog_like_shape_in_it_has_no_dog(data):
    (forest,) = (path for path in Collection(data / "photos").backgrounds() if path.name == "forest_bost190.jpg")
    labeller, picture = Labeller.of(cropped=True), np.array(Image.open(forest))
    assert labeller.find([picture]) == [[]]
    assert Tracker(cropped=True).look(labeller.network, Frame(0, 0.0, picture)) == {}


def test_workers_label_a_large_folder_as_one_process_does(stand_ins, dogs, tmp_path, caplog, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for number in range(FEW):
        shutil.copy(stand_ins.folder / dogs[number % len(dogs)].file_name, folder / f"{number:02d}.jpg")
    (folder / "damaged.jpg").write_text("damaged")
    shared = read_coco(predict_all(folder, tmp_path / "shared", weights="hourglass", cropped=True))
    assert ["damaged.jpg" in message for message in caplog.messages] == [True]
    monkeypatch.setattr("rgbtdog_lib.capture.photos.at_once", lambda: 1)
    alone = read_coco(predict_all(folder, tmp_path / "alone", weights="hourglass", cropped=True))
    assert shared["images"] == alone["images"] and len(shared["annotations"]) == FEW
    for one, other in zip(shared["annotations"], alone["annotations"]):
        assert one["id"] == other["id"] and iou(*(decode_mask(each["segmentation"]) for each in (one, other))) > 0.97


def test_a_missing_model_is_named_before_anything_is_written(dogs, stand_ins, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    words = ("predict", stand_ins.folder / dogs[0].file_name, "--out", tmp_path / "out")
    assert "dinov2" in cli(*words, ok=False, env=offline) and not (tmp_path / "out").exists()
    assert "Dogs found: 1" in cli(*words, "--weights", "hourglass", "--cropped", env=offline)


@pytest.mark.models
@pytest.mark.parametrize("name", [BACKBONE, DETECTOR])
def test_a_model_that_is_at_hand_needs_no_network(name, monkeypatch):
    first, asked = pretrained(name), []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: asked.append(address) or [])
    monkeypatch.setattr(ssl.SSLSocket, "send", lambda *request: asked.append(request) or 1 / 0)  # an open connection
    again = pretrained(name)
    assert not asked and all(map(torch.equal, first.parameters(), again.parameters()))


def test_a_stretched_margin_shows_no_edge_and_calls_no_dog_background():
    image, parts = np.full((100, 100, 3), 200, np.uint8), np.zeros((100, 100), np.uint8)
    image[40:, 30:70], parts[40:, 30:70] = 90, 1
    whole = Example(image, parts, 255 * parts, np.zeros((67, 2)), np.ones(67), np.array([0, 0, 100, 100]))
    crops = [whole.cropped(64, np.random.default_rng(seed)) for seed in range(12)]
    stretched = [crop for crop in crops if (crop.parts == UNKNOWN).any()]
    assert 0 < len(stretched) < len(crops)
    for crop in stretched:
        assert np.percentile(crop.image, 1) > 45 and (crop.parts[crop.image[..., 0] == 90] > 0).mean() > 0.99


def test_calibration_makes_confidences_as_high_as_the_share_that_is_right(stand_ins):
    network, dogs = load_network("hourglass"), stand_ins.dogs()[:12]
    network.calibration = (1.0, -4.0)
    network.calibration = calibration(network, dogs)
    found = [(predict([network], dog.picture(), dog.extent), dog) for dog in dogs]
    hits = np.concatenate([landmark_hits(each.keypoints[43:], dog)[dog.visible] for each, dog in found])
    chances = np.concatenate([each.confidence[43:][dog.visible] for each, dog in found])
    assert chances.mean() == pytest.approx(hits.mean(), abs=0.01)


@pytest.mark.models
def test_sam_outlines_a_dog_that_has_no_mask_and_leaves_the_others(dogs):
    bare, kept = outlined([dogs[0].but(segmentation=None, box=dogs[0].extent), dogs[1]])
    assert iou(bare.mask, dogs[0].mask) > 0.8 and kept is dogs[1]
