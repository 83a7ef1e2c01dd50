import errno
import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
import yaml
from conftest import cli, command, files_in
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader

from rgbtdog_lib import InputError, LiveSet, PosePrior, StoredSet, authored_coat, fit_dog, read_labels
from rgbtdog_lib.body.skeleton import MIRROR_JOINTS, MIRROR_PARTS, UNKNOWN, J, mirror_pose
from rgbtdog_lib.datasets import gather, synth
from rgbtdog_lib.datasets.gather import gather_sources, lifted_coats, shows_its_coat
from rgbtdog_lib.datasets.pgt import pgt_parts
from rgbtdog_lib.datasets.sampling import Sources, draw_sample, visible_labels
from rgbtdog_lib.datasets.synth import Plan, write_synth
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.fit.coat import lift_coat
from rgbtdog_lib.fit.fitting import Fit
from rgbtdog_lib.labels.collection import Collection, splits
from rgbtdog_lib.labels.landmarks import keypoints_3d
from rgbtdog_lib.labels.masks import decode_mask, encode_mask
from rgbtdog_lib.labels.metrics import SIGMAS
from rgbtdog_lib.labels.records import dog_of, read_coco
from rgbtdog_lib.learn.crops import Batch
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.render.renderer import Light, render
from rgbtdog_lib.store.images import read_ids, write_image
from rgbtdog_lib.store.lessons import shipped_lessons
from rgbtdog_lib.store.runs import Run

PLAN = Plan(420, seed=5, size=64)
WORDS = ("synth", "--count", 420, "--seed", 5, "--size", 64, "--out")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return write_synth(PLAN, out=tmp_path_factory.mktemp("synth"), jobs=1)


def test_every_label_agrees_with_every_other(stored):
    records = read_coco(stored)["annotations"][:120]
    assert any(record["occluder"] for record in records)
    for record in records:
        (dog, camera), points = dog_of(record), np.reshape(record["keypoints"], (43, 3))
        parts, depth = (read_ids(stored / record[key]) for key in ("parts_file", "depth_file"))
        again = visible_labels(render(dog, camera), record["occluder"])
        np.testing.assert_array_equal(parts, again.parts)
        np.testing.assert_array_equal(parts > 0, decode_mask(record["segmentation"]))
        np.testing.assert_array_equal(points[:, 2] == 2, again.visible)
        np.testing.assert_allclose(depth / 1000, again.depth, atol=6e-4)
        np.testing.assert_allclose(camera.project(np.array(record["keypoints_3d"])), points[:, :2], atol=0.02)
        assert record["area"] == (parts > 0).sum() > 0


def test_pycocotools_scores_the_set_against_itself(stored):
    truth = COCO(str(stored / "annotations.json"))
    found = truth.loadRes(
        [{key: a[key] for key in ("image_id", "category_id", "keypoints")} | {"score": 1} for a in truth.anns.values()]
    )
    scorer = COCOeval(truth, found, "keypoints")
    scorer.params.kpt_oks_sigmas = SIGMAS
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)
    assert (SIGMAS[MIRROR_JOINTS] == SIGMAS).all()
    assert SIGMAS[[J["TailBase"], J["TailEnd"], J["LeftForeArm"]]].tolist() == [0.035, 0.089, 0.079]


def test_a_flipped_example_is_the_mirrored_dog(bank):
    sources = Sources(bank)
    sample, flipped = (
        draw_sample(sources, 1, size=128, use=("postures",)),
        LiveSet(2, sources, size=128, ingredients=("postures",))[1].mirrored(),
    )
    turn = np.diag([-1, 1, 1]) @ Rotation.from_rotvec(sample.dog.rotation).as_matrix() @ np.diag([1, -1, 1])
    twin = sample.dog.but(
        pose=mirror_pose(sample.dog.pose),
        rotation=Rotation.from_matrix(turn).as_rotvec(),
        translation=sample.dog.translation * [-1, 1, 1],
    )
    np.testing.assert_allclose(flipped.keypoints, sample.camera.project(keypoints_3d(twin)), atol=0.01)
    assert (render(twin, sample.camera).parts != MIRROR_PARTS[sample.labels.parts[:, ::-1]]).sum() < 5


def test_stored_and_live_sets_feed_a_data_loader(stored):
    sets = (StoredSet(stored), LiveSet(420, Sources(), 5, 64))
    spawned = {"num_workers": 1, "multiprocessing_context": "spawn"}  # as on macOS and Windows
    kept, live = (next(iter(DataLoader(examples, 4, collate_fn=Batch.of, **spawned))) for examples in sets)
    np.testing.assert_array_equal([kept.parts, kept.outlines], [live.parts, live.outlines])
    np.testing.assert_allclose(kept.keypoints, live.keypoints, atol=1e-6)


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_a_killed_run_resumes_to_the_same_files_on_other_workers(stored, tmp_path):
    process = subprocess.Popen(command(*WORDS, tmp_path, "--jobs", 1), start_new_session=True)
    while not (tmp_path / ".work/0.json").exists() and process.poll() is None:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not (tmp_path / "annotations.json").exists()
    made = (tmp_path / "images/0000000.jpg").stat().st_mtime_ns
    cli(*WORDS, tmp_path, "--jobs", 2)
    assert files_in(tmp_path) == files_in(stored) and (tmp_path / "images/0000000.jpg").stat().st_mtime_ns == made


def test_a_cluster_survives_losing_a_worker(stored, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        process = subprocess.Popen(command(*WORDS, tmp_path, "--scheduler", cluster.scheduler_address))
        while not any(tmp_path.glob("images/0*")) and process.poll() is None:
            time.sleep(0.005)
        os.kill(cluster.workers[0].pid, signal.SIGTERM)
        assert process.wait(120) == 0
    assert files_in(tmp_path) == files_in(stored)


def test_a_full_disk_is_refused_or_resumed(stored, tmp_path, monkeypatch):
    assert "GB are free" in cli("synth", "--count", 10_000_000, "--size", 4096, "--out", tmp_path / "huge", ok=False)
    assert not any(tmp_path.iterdir())

    def filling(path, pixels):
        if path.stem == "0000150":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_image(path, pixels)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(synth, "write_image", filling)
        write_synth(PLAN, out=tmp_path, jobs=1)
    write_synth(PLAN, out=tmp_path, jobs=1)
    assert files_in(tmp_path) == files_in(stored)
    with pytest.raises(InputError, match="different seed"):
        write_synth(Plan(420, 6, 64), out=tmp_path)


def test_a_large_set_is_split_into_whole_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(synth, "SHARD", 100)
    write_synth(Plan(130, size=32), out=tmp_path, jobs=1)
    assert [len(read_coco(part)["images"]) for part in sorted(tmp_path.glob("part-*"))] == [100, 30]
    assert StoredSet(tmp_path)[129].image.shape == (32, 32, 3)


def test_yolo_and_coco_files_read_back_alike(tmp_path):
    write_synth(Plan(12, size=96, format="yolo", layout="ap10k"), out=tmp_path, jobs=1)
    for a, b in zip(read_labels(tmp_path, tmp_path), read_labels(tmp_path / "annotations.json", tmp_path)):
        assert a.file_name == b.file_name and a.layout.keypoints == b.layout.keypoints
        np.testing.assert_allclose(np.append(a.xy, a.box), np.append(b.xy, b.box), atol=0.01)
    index = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert index["kpt_shape"] == [17, 3] and index["flip_idx"][:8] == [1, 0, 2, 3, 4, 8, 9, 10]


def test_own_backgrounds_are_used_and_bad_ones_named(tmp_path, caplog):
    write_image(tmp_path / "blue.png", np.full((50, 70, 3), (0, 0, 250), np.uint8))
    (tmp_path / "broken.jpg").write_text("not a photo")
    sample = draw_sample(gather_sources(None, tmp_path), 0, use=())
    assert "broken.jpg" in caplog.text and tuple(sample.image[0, 0]) == (0, 0, 250)


def test_a_film_keeps_one_dog(tmp_path):
    write_synth(Plan(6, size=64), out=tmp_path, clip=authored_clip("trot"), jobs=1)
    frames = [record["parameters"] for record in read_coco(tmp_path)["annotations"]]
    assert (
        len({json.dumps(frame["shape"]) for frame in frames}) == 1
        and len({json.dumps(frame["pose"]) for frame in frames}) == 6
    )


def test_pgt_is_unknown_exactly_where_fit_and_mask_disagree(fitted, dogs, tmp_path):
    assert f"accepted: {len(dogs)}" in cli("pgt", fitted, "--out", tmp_path)
    at, record = next((at, each) for at, each in enumerate(read_coco(fitted)["annotations"]) if not each["guessed"])
    fit, example, mask = fit_of(record), StoredSet(tmp_path)[at], dogs[at].mask
    np.testing.assert_array_equal(example.parts == UNKNOWN, fit.rendering.silhouette != mask)
    np.testing.assert_array_equal(example.outline, 255 * mask)
    band = pgt_parts(Fit(fit.labels.but(segmentation=None), fit.camera, fit.steps))
    assert band[0, 0] == 0 and 1 in band and ((band > 0) == mask)[band != UNKNOWN].mean() > 0.99


def test_a_lifted_coat_has_the_dogs_colours_on_both_sides(dogs, body):
    side_on = max(dogs, key=lambda dog: dog.extent[2] / dog.extent[3])
    fit, coat = fit_dog(side_on), authored_coat("tricolour")
    photo = render(fit.dog, fit.camera, coat, Light(diffuse=(0, 0, 0), ambient=(1, 1, 1))).image

    def error(mask):
        lifted = lift_coat(Fit(fit.labels.but(segmentation=mask), fit.camera, fit.steps), photo)
        return np.median(abs(lifted - coat).reshape(2, -1), 1).max()

    assert error(encode_mask(fit.rendering.silhouette)) < 0.06
    # With no mask, a margin as wide as a leg is not trusted, so legs are guessed: ask for half a plain coat's error.
    assert error(None) < 0.5 * np.median(abs(coat - coat.mean((0, 1, 2, 3))))


def test_only_training_photos_feed_the_commands_coats(data, monkeypatch):
    lifted = []
    monkeypatch.setattr(gather, "lift_coat", lambda fit, photo, space: lifted.append(fit.labels.file_name) or 0)
    monkeypatch.setattr(gather, "shows_its_coat", lambda dog: dog.mask is not None)
    monkeypatch.setattr(gather, "retarget_all", lambda *_: ([authored_clip("trot")], []))
    assert len(gather_sources(data).lifted) and {splits()[name] for name in lifted} == {"train"}


def test_only_training_photos_feed_the_lessons_pgt_and_coats(data, tmp_path, monkeypatch):
    """The cells of lessons 4 and 5 that choose the dogs and make the sets, as they are saved."""
    lifted, given = [], {"prior": PosePrior.shipped(), "clips": {"train": [authored_clip("trot")]}}
    monkeypatch.setattr(gather, "lift_coat", lambda fit, photo, space: lifted.append(fit.labels.file_name) or 0)
    monkeypatch.setattr(Run, "need", lambda run, name: given[name])
    monkeypatch.setattr(Run, "give", lambda run, name, value: given.update({name: value}))
    chosen = ("Run.of(", 'give("dogs"', 'give("fits"', "sources_of(", 'give("training sets"')
    for lesson in shipped_lessons()[3:5]:
        namespace = {"data": data, "out": tmp_path, "max_dogs": 12, "synth_count": 1}
        for cell in lesson.code():
            if any(words in cell for words in chosen):
                exec(cell, namespace)
    taught = [image["source"] for image in read_coco(given["training sets"]["PGT"])["images"]]
    assert lifted and taught and {splits()[name] for name in lifted + taught} == {"train"}


def test_lifted_coats_are_the_same_on_any_number_of_cores(data):
    dogs = list(filter(shows_its_coat, Collection(data / "photos").of_split("train")))[:4]
    fits, coats = list(map(fit_dog, dogs)), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            coats.append(lifted_coats(fits))
    assert len(coats[0]) and np.array_equal(*coats)
