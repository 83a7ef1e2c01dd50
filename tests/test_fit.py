import json
import shutil

import numpy as np
import pytest
import torch
from conftest import cli, files_in, in_process, stanford_entries
from pycocotools.coco import COCO

from rgbtdog_lib import CoatSpace, Dog, InputError, Settings, StoredSet, authored_coat, fit_dog
from rgbtdog_lib.body.lbs import pose_points
from rgbtdog_lib.coat.atlas import to_atlas
from rgbtdog_lib.fit import batch, scores
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.fit.contour import Contour
from rgbtdog_lib.fit.fast import descend
from rgbtdog_lib.fit.fitting import camera_for
from rgbtdog_lib.fit.priors import shape_excess
from rgbtdog_lib.fit.problem import Problem
from rgbtdog_lib.fit.reference import COLOUR_STAGE, SCHEDULE, Objective
from rgbtdog_lib.fit.starts import starts
from rgbtdog_lib.fit.track import fit_sequence
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.masks import decode_mask, encode_mask
from rgbtdog_lib.labels.metrics import iou, landmark_hits, mean
from rgbtdog_lib.labels.records import dog_of, read_coco
from rgbtdog_lib.render import p3d
from rgbtdog_lib.render.renderer import render
from rgbtdog_lib.store.images import read_ids, read_photo, write_image


@pytest.fixture
def problem(body, dogs):
    camera = camera_for(dogs[0], Settings.zoom)
    problem = Problem(dogs[0], camera, Settings())
    return problem, problem.unknowns_at(starts(dogs[0], camera, Settings())[0])


def test_the_whole_gradient_is_the_energys(problem, random):
    problem, y = problem
    problem.clearance = np.full(len(problem.spheres.pairs), 0.15)
    here = problem.linearise(y)
    gradient, hessian = here.gradient, here.hessian
    np.testing.assert_allclose(hessian, hessian.T, atol=1e-6)
    for step in random.normal(0, 1e-4, (8, len(y))):
        change = (problem.linearise(y + step).cost - problem.linearise(y - step).cost) / 4
        assert change == pytest.approx(gradient @ step, rel=0.02, abs=2e-4)


def test_the_pictures_residuals_have_autograds_jacobians(problem, dogs):
    problem, y = problem
    rig, x = problem.rig, problem.vector(y)
    problem.outline = Contour(dogs[0].mask, problem.camera)
    weights = rig.dense_weights()
    free = torch.tensor(x, requires_grad=True)
    rest = (torch.tensor(rig.template) + torch.tensor(rig.directions) @ free[132:])[None]
    xy = torch.stack(
        problem.camera.xy(
            pose_points(rest, rest[:, -43:], free[3:132].view(1, 43, 3), torch.tensor(weights))[0] + free[:3]
        ),
        1,
    )
    pulls = problem.outline.pulls(rig.pose(x)[24:], problem.settings.body)
    keypoints = (
        (xy[problem.seen] - torch.tensor(dogs[0].xy[problem.seen])) / torch.tensor(problem.spread)[:, None]
    ).flatten()
    outline = (xy[24 + pulls.vertex] * torch.tensor(pulls.normal)).sum(1) / (Settings.outline_spread * dogs[0].scale)
    on_labels, *_, on_outline = problem.terms(y, rig.pose(x))
    np.testing.assert_allclose(on_labels.value, keypoints.detach(), atol=1e-6)
    for term, value in ((on_labels, keypoints), (on_outline, outline)):
        (expected,) = torch.autograd.grad(value @ torch.tensor(term.weight), free, retain_graph=True)
        np.testing.assert_allclose(
            term.weight @ rig.jacobian(x, rig.rest(x), term.ids[:, 0], term.along[:, 0].copy()), expected, atol=1e-5
        )


def test_rendered_dogs_are_recovered_in_3d(bank):
    assert np.median(scores.joint_errors(bank, Settings(), range(10))) < 5


def test_the_mask_helps_and_a_cropped_dog_goes_on_past_the_edge(dogs):
    without = Settings(off=("silhouette",))
    assert mean([fit_dog(dog).iou - fit_dog(dog, without).iou for dog in dogs]) > 5
    dog = max(dogs, key=lambda dog: dog.extent[2])
    width = int(dog.extent[0] + 0.7 * dog.extent[2])
    cut = dog.but(
        size=(width, 320), segmentation=encode_mask(dog.mask[:, :width]), visible=dog.visible & (dog.xy[:, 0] < width)
    )
    fit = fit_dog(cut.but(photo=None))
    assert fit.iou > 80 and fit.camera.project(fit.dog.points())[:, 0].max() > width + 0.1 * dog.extent[2]


def test_one_wrong_label_is_outvoted_and_nonsense_is_rejected(dogs, random):
    hits, rejected = [], []
    for dog in dogs:
        xy = dog.xy.copy()
        xy[np.flatnonzero(dog.visible)[0]] = (5, 5)
        hits.append(mean(landmark_hits(fit_dog(dog.but(xy=xy)).keypoints, dog)))
        rejected.append(fit_dog(dog.but(xy=random.permutation(dog.xy))).reason is not None)
    assert mean(hits) > 0.92 and all(rejected)


def test_the_build_is_held_to_what_a_dog_can_be(problem, body):
    problem, y = problem
    inside_out = body.shape(girth=-7)
    problem.priors.centre[problem.at.build] = y[problem.at.build] = inside_out
    assert abs(shape_excess(inside_out, body)).max() > 3
    assert abs(shape_excess(descend(problem, [y], 10)[1][-1][problem.at.build], body)).max() < 0.5


def test_a_sequence_shares_one_shape(stand_ins):
    fits = fit_sequence(stand_ins.video())
    assert np.ptp([fit.dog.shape for fit in fits], axis=0).max() < 0.01 and min(fit.iou for fit in fits) > 75


def test_the_reference_solver_fits_keypoints_and_then_the_mask(dogs):
    dog = min(dogs, key=lambda dog: fit_dog(dog, Settings(off=("silhouette",))).iou)  # where a mask has most to add
    without, whole = (fit_dog(dog, Settings(solver="reference", starts=2, off=off)) for off in (("silhouette",), ()))
    assert without.pck > 85 and whole.pck > 85 and whole.iou > max(82, without.iou + 5) and whole.dog.gamma is None
    if not p3d.AVAILABLE:
        with pytest.raises(InputError, match="conda env create"):
            fit_dog(dogs[0], Settings(solver="reference", starts=1, renderer="pytorch3d"))


@pytest.mark.models
def test_all_eight_terms_count_and_each_can_be_switched_off(dogs):
    camera = camera_for(dogs[0], Settings.zoom)

    def objective(*off):
        return Objective(dogs[0], camera, Settings(solver="reference", colour=True, off=off))

    unknowns = objective().unknowns_at(starts(dogs[0], camera, Settings())[0])
    unknowns["gamma"].data += 1
    given = unknowns, COLOUR_STAGE, torch.full((len(objective().spheres.pairs),), 0.2)
    whole = objective()(*given)
    assert len(SCHEDULE) == 8 and all(objective(term)(*given) < whole for term in SCHEDULE)
    objective(*set(SCHEDULE) - {"colour"})(*given).backward()
    assert all(
        unknowns[name].grad.isfinite().all() and unknowns[name].grad.any() for name in ("gamma", "beta", "z", "t")
    )


@pytest.mark.models
def test_the_command_stores_the_coat_that_lpips_finds_and_export_wears_it(dogs, fitted, body, tmp_path):
    labels, space, truth = dogs[0], CoatSpace.authored(), authored_coat("black_and_tan")
    fit = fit_dog(labels)
    seen = render(fit.dog, fit.camera, truth)
    write_image(tmp_path / "dog.png", seen.image)
    labels = labels.but(file_name="dog.png", segmentation=encode_mask(seen.silhouette))
    (tmp_path / "a.json").write_text(json.dumps(stanford_entries([labels])))
    fits = tmp_path / "fits"
    in_process("fit", tmp_path / "a.json", "--images", tmp_path, "--out", fits, "--solver", "reference", "--colour")

    (record,) = read_coco(fits)["annotations"]
    dog = Dog(**record["parameters"])
    coat = space.coat_of(dog)
    assert record["iou"] > 82 and abs(coat - truth).mean() < 0.5 * abs(space.mean - truth).mean()
    with pytest.raises(InputError, match="made with coat space authored-"):
        CoatSpace.of([truth, space.mean]).coat_of(dog)

    in_process("export", "--fit", fits, "--coat", "fitted", "--out", tmp_path / "dog.obj")
    np.testing.assert_array_equal(read_photo(tmp_path / "dog_coat.png"), to_atlas(coat, body))
    assert "no fitted coat" in in_process(
        "export", "--fit", fitted, "--coat", "fitted", "--out", tmp_path / "b.obj", ok=False
    )
    in_process("pgt", fits, "--out", tmp_path / "pgt")
    assert StoredSet(tmp_path / "pgt")[0].parts.any()


def test_the_command_writes_coco_that_agrees_with_itself(fitted, dogs):
    assert len(COCO(str(fitted / "annotations.json")).anns) == len(dogs)
    for record, labels in zip(read_coco(fitted)["annotations"], dogs):
        (dog, camera), mask = dog_of(record), decode_mask(record["segmentation"])
        assert record["accepted"] and iou(mask, labels.mask) > 0.8
        assert mean(landmark_hits(np.array(record["source_keypoints"]), labels)) > 0.9
        np.testing.assert_array_equal(read_ids(fitted / record["parts_file"]) > 0, mask)
        np.testing.assert_allclose(
            camera.project(np.array(record["keypoints_3d"])), np.reshape(record["keypoints"], (43, 3))[:, :2], atol=0.02
        )
        assert dog.scale * dog.body.height(dog.shape) == pytest.approx(0.5)


def test_workers_do_not_change_the_files_and_other_runs_are_not_overwritten(fitted, labels_file, stand_ins, tmp_path):
    words = ("fit", labels_file, "--images", stand_ins.folder, "--out")
    cli(*words, tmp_path, "--jobs", 2)
    assert files_in(tmp_path) == files_in(fitted)
    assert "different height" in cli(*words, tmp_path, "--height", 0.3, ok=False)
    assert "already holds something else" in cli(*words, stand_ins.folder / "train", ok=False)
    assert files_in(tmp_path) == files_in(fitted)


def test_bad_dogs_are_listed_while_the_rest_go_on(dogs, stand_ins, tmp_path):
    (good,) = stanford_entries(dogs[:1])
    for name in ("good.jpg", "<b>.jpg"):
        shutil.copy(stand_ins.folder / good["img_path"], tmp_path / name)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:900])
    good["img_path"] = "good.jpg"
    faults = {
        "no such file": {"img_path": "../<i>gone.jpg"},
        "not a readable image": {"img_path": "cut.jpg"},
        "too few keypoints": {"joints": [[0, 0, 0]] * 24},
        "the labels are for": {"img_width": 640},
        "outside the photo": {"joints": (np.array(good["joints"]) * [3, 3, 1]).tolist()},
    }
    (tmp_path / "a.json").write_text(
        json.dumps([*(good | fault for fault in faults.values()), good | {"img_path": "<b>.jpg"}])
    )
    said = cli("fit", tmp_path / "a.json", "--images", tmp_path, "--out", tmp_path / "out", "--jobs", 1)
    *bad, last = read_coco(tmp_path / "out")["annotations"]
    assert last["accepted"] and all(cause in record["reason"] and cause in said for cause, record in zip(faults, bad))
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;.jpg" in page and "<b>.jpg" not in page and "<i>" not in page


def test_nothing_is_written_when_nothing_can_be_fitted(labels_file, tmp_path):
    assert "none.json: no such file" in cli(
        "fit", tmp_path / "none.json", "--images", tmp_path, "--out", tmp_path / "out", ok=False
    )
    assert ".jpg: no such file" in cli("fit", labels_file, "--images", tmp_path, "--out", tmp_path / "out", ok=False)
    assert not (tmp_path / "out").exists()


def test_an_interrupted_run_resumes_without_refitting(dogs, fitted, tmp_path, monkeypatch):
    calls = []

    def counted(frames, *more, **options):
        calls.append(frames[0].file_name)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit_sequence(frames, *more, **options)

    monkeypatch.setattr(batch, "fit_sequence", counted)
    with pytest.raises(KeyboardInterrupt):
        fit_all(dogs, out=tmp_path, jobs=1)
    assert not (tmp_path / "annotations.json").exists()
    fit_all(dogs, out=tmp_path, jobs=1)
    assert len(calls) == len(dogs) + 1 and files_in(tmp_path / "parts") == files_in(fitted / "parts")


def test_real_training_photos_are_fitted_well(data):
    photos = Collection(data / "photos")
    dogs = [dog for dog in photos.stanford() if photos.split_of(dog.file_name) == "train"]
    found = scores.summary(dogs, scores.score_all(dogs, Settings()))
    assert found["PCK, fitted"] > 99 and found["PCK, hidden"] > 78 and found["IoU"] > 87 and found["accepted, %"] == 100
