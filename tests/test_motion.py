import json
from dataclasses import replace

import numpy as np
import pytest
import roma
import torch
from conftest import in_process
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rgbtdog_lib import Body, Dog, InputError, PosePrior, read_clip
from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import END_SITES, JOINTS, LOWER, MIRROR_JOINTS, MOVING, PARENTS, UPPER
from rgbtdog_lib.labels.metrics import procrustes_error
from rgbtdog_lib.motion.authored import authored_clip, authored_clips
from rgbtdog_lib.motion.bvh import read_bvh
from rgbtdog_lib.motion.clip import MOTIONS
from rgbtdog_lib.motion.evidence import evaluate, evaluate_linear
from rgbtdog_lib.motion.joint_maps import REQUIRED
from rgbtdog_lib.motion.performer import calibrate
from rgbtdog_lib.motion.retarget import retarget, retarget_all
from rgbtdog_lib.motion.vae import PoseVAE, poses_of, train_prior
from rgbtdog_lib.motion.variety import held_out
from rgbtdog_lib.store.sources import captured_dogs


def bvh_text(clip, order="ZXY", unit=1000, axes=(1, 2, 0), prefix="", extra=False):
    """RGBD-Dog's layout by default: six channels a joint, Y up, millimetres, and a neutral first frame."""
    joints = unit * Dog(clip.dog(0).shape).points()[2426:, axes]
    offsets, lines = joints - joints[PARENTS], ["HIERARCHY"]
    offsets[0] = 0

    def node(j):
        lines.append("End Site" if j in END_SITES else f"{'JOINT' if j else 'ROOT'} {prefix}{JOINTS[j]}")
        lines.extend(["{", "OFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[j])])
        if j not in END_SITES:
            lines.append("CHANNELS 6 Xposition Yposition Zposition " + " ".join(f"{a}rotation" for a in order))
        for child in np.flatnonzero(j == PARENTS):
            node(child)
        lines.extend(["End Site", "{", "OFFSET 0 0 0", "}"] * int(extra and j == 0) + ["}"])

    node(0)
    vectors = np.vstack([0 * clip.vectors[:1], clip.vectors])[int(extra) :]
    lines += ["MOTION", f"Frames: {len(vectors)}", f"Frame Time: {1 / clip.fps:.7f}"]
    for x in vectors:
        angles = Rotation.from_rotvec(x[3:132].reshape(43, 3)[:, axes]).as_euler(order, degrees=True)
        rows = np.column_stack([np.vstack([unit * x[list(axes)], offsets[1:]]), angles])
        lines.append(" ".join(f"{value:.6f}" for value in np.delete(rows, END_SITES, 0).ravel()))
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def walk():
    clip = authored_clip("walk", 3)
    return type(clip)(clip.name, clip.source, clip.fps, clip.vectors[:24])


@pytest.mark.parametrize("own", [False, True])
def test_a_clip_comes_back_from_any_axes_unit_and_rotation_order(walk, tmp_path, own):
    options = {"order": "XYZ", "unit": 39.37, "axes": (0, 1, 2), "prefix": "my ", "extra": True} if own else {}
    (path := tmp_path / "clip.bvh").write_text(bvh_text(walk, **options))
    names = {JOINTS[j]: f"my {JOINTS[j]}" for j in (0, *MOVING)} if own else None
    clip = read_clip(path, names)
    assert len(clip) == len(walk) and clip.fps == pytest.approx(walk.fps, rel=1e-4)
    assert max(procrustes_error(a, b) for a, b in zip(clip.joints, walk.joints)) < 0.02
    assert MOTIONS[np.bincount(clip.motions).argmax()] == "walk"
    if own:
        with pytest.raises(InputError, match=r"clip\.bvh: has no joint"):
            read_clip(path)
        with pytest.raises(InputError, match="leaves Head unmapped"):
            read_clip(path, {ours: theirs for ours, theirs in names.items() if ours != "Head"})


def test_a_wrong_joint_map_is_refused_and_the_up_axis_can_be_given(walk, tmp_path):
    (path := tmp_path / "clip.bvh").write_text(bvh_text(walk, prefix="my ", extra=True))
    right = {JOINTS[j]: f"my {JOINTS[j]}" for j in (0, *MOVING)}
    words = ("export", "--out", tmp_path / "dog.glb", "--motion", path, "--joint-map", tmp_path / "map.json")

    def exported(names, *more, ok):
        (tmp_path / "map.json").write_text(json.dumps(names))
        return in_process(*words, *more, ok=ok)

    mirrored = {ours: f"my {JOINTS[MIRROR_JOINTS[JOINTS.index(ours)]]}" for ours in right}
    assert "left and right are swapped" in exported(mirrored, ok=False)
    assert "worst Left" in exported(right | {"LeftHand": "my RightFoot", "RightFoot": "my LeftHand"}, ok=False)
    assert "no dog of ours" in exported(right | {"LeftHand": "my RightHand", "RightHand": "my LeftHand"}, ok=False)
    assert "up: expected" in exported(right, "--up", "w", ok=False) and not (tmp_path / "dog.glb").exists()
    exported(right, "--up", "y", ok=True)
    fewest = read_clip(path, {ours: right[ours] for ours in REQUIRED})
    assert max(procrustes_error(a, b) for a, b in zip(fewest.joints, walk.joints)) < 0.05


@pytest.mark.parametrize("name", ["D1_005_KAN01_001", "D1_010_KAN01_002"])
def test_a_real_clip_is_as_good_alone_whether_the_dog_lies_or_stands(data, name):
    bvh = read_bvh(data / f"mocap/mann/{name}.bvh")
    together = calibrate([read_bvh(path) for path in captured_dogs(data)[0][::5]], Body.load())
    for frames in (slice(None), slice(60, 90)):
        excerpt = replace(bvh, values=bvh.values[frames])
        performer = calibrate([excerpt], Body.load())
        assert performer.turn[2].tolist() == [0, 1, 0] and abs(performer.shape).max() < 6
        alone, with_set = (
            retarget(excerpt, who, 3)[1]["joint error, % of body length"] for who in (performer, together)
        )
        assert alone < max(2, with_set)


def test_a_run_at_few_frames_a_second_is_followed_nearly_as_well(data):
    bvh = read_bvh(data / "mocap/labrador/dog_quad_walkrun_001.bvh")
    performer = calibrate([bvh], Body.load())
    at_60, at_15 = (retarget(bvh, performer, stride)[1]["joint error, % of body length"] for stride in (2, 8))
    assert at_15 < 1.2 * at_60


def test_a_head_that_was_captured_upside_down_is_righted(data):
    clip = read_clip(data / "mocap/labrador/dog_quad_walkrun_001.bvh")
    crowns = [Rig.of(Body.load()).world_rotations(x)[JOINTS.index("Head")][2, 2] for x in clip.vectors[:500]]
    assert min(crowns) > 0


def test_a_file_as_windows_saves_it_reads_the_same(walk, tmp_path):
    (tmp_path / "clean.bvh").write_text(text := bvh_text(walk))
    (tmp_path / "saved.bvh").write_bytes(
        text.strip().replace(" ", "\t").replace("\n{", " {").replace("\n", "\r\n\r\n").encode("utf-8-sig")
    )
    clean, saved = (read_bvh(tmp_path / f"{name}.bvh") for name in ("clean", "saved"))
    assert clean.names == saved.names
    np.testing.assert_array_equal(clean.world(slice(None))[0], saved.world(slice(None))[0])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-50], r"line \d+: expected 210 numbers"),
        (lambda text: text[:500], r"line \d+: "),
        (lambda text: text[: text.rindex("\n", 0, -1)], "promises 25 frames, the file has 24"),
        (
            lambda text: text.replace("CHANNELS 6", "CHANNELS 5", 1),
            "line 5: wrong channel count or name for joint Root",
        ),
        (lambda text: text.replace("Frames: 25", "Frames: 9000000000"), "expected 1 to 1,000,000 frames"),
        (lambda text: text[: text.rindex(" ")] + " nan", "expected finite"),
    ],
)
def test_damage_is_named_by_its_line(walk, tmp_path, damage, message):
    (tmp_path / "bad.bvh").write_text(damage(bvh_text(walk)))
    with pytest.raises(InputError, match=rf"bad\.bvh.*{message}"):
        read_bvh(tmp_path / "bad.bvh")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(0, 9000),
    st.integers(0, 40),
    st.sampled_from(["", "}", "{", "\n", "End Site\n", "ROOT a\n", "-", "Frames: 0\n", "é"]),
)
def test_any_edit_reads_or_is_refused(walk, tmp_path_factory, at, cut, insert):
    text, path = (bvh_text(type(walk)("", "", 30, walk.vectors[:1])), tmp_path_factory.getbasetemp() / "edited.bvh")
    path.write_text(text[:at] + insert + text[at + cut :], encoding="utf-8")
    try:
        assert np.isfinite(read_bvh(path).world(slice(None))[0]).all()
    except InputError as error:
        assert "edited.bvh, line" in str(error)


def test_a_glitch_is_bridged(walk, tmp_path):
    jolted = type(walk)("", "", walk.fps, walk.vectors.copy())
    jolted.vectors[12, 2] += 0.6
    (tmp_path / "clip.bvh").write_text(bvh_text(jolted))
    bvh = read_bvh(tmp_path / "clip.bvh")
    clip, report = retarget(bvh, calibrate([bvh], Body.load()))
    assert report["glitch frames"] > 0 and np.ptp(clip.vectors[:, 2]) < 0.1


def test_authored_motions_are_recognised_and_keep_to_the_limits():
    for clip in authored_clips():
        assert (clip.motions == MOTIONS.index(clip.name.split("_")[0])).mean() > 0.2, clip.name
        assert ((clip.poses >= LOWER) & (clip.poses <= UPPER))[:, 1:].all()


def test_the_decoders_twin_is_autograds(random):
    prior, z = PosePrior.shipped(), random.normal(size=40)
    vae, code = PoseVAE.of(prior), torch.tensor(z, dtype=torch.float32)
    np.testing.assert_allclose(prior.decode(z), poses_of(vae.decode(code[None]))[0], atol=1e-4)
    slope = torch.autograd.functional.jacobian(lambda z: roma.rotmat_to_rotvec(vae.decode(z[None])).flatten(), code)
    np.testing.assert_allclose(prior.angles(z, slope=True)[1], slope, atol=1e-4)
    assert np.isfinite(prior.decode(1e4 * z)).all()


def test_training_learns_and_the_printed_loss_does_not(tmp_path):
    seen, unseen = held_out(authored_clips())
    assert unseen and not {clip.name for clip in seen} & {clip.name for clip in unseen}
    ours, printed = (train_prior(seen, 120, loss)[0] for loss in ("ours", "as printed"))
    ours.save(tmp_path / "prior.npz")
    errors = [
        evaluate(prior, unseen, 200)["vertex error, cm"] for prior in (PosePrior.load(tmp_path / "prior.npz"), printed)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_real_clips_retarget_and_the_shipped_prior_explains_held_out_ones(data):
    clips, reports = retarget_all(captured_dogs(data), Body.load(), stride=3)
    assert len(clips) == 55 and np.mean([report["joint error, % of body length"] for report in reports]) < 2
    found = evaluate(PosePrior.shipped(), held_out(clips)[1])
    assert found["vertex error, cm"] < min(
        1.5, evaluate_linear(PosePrior.shipped(), held_out(clips)[1], 40)["vertex error, cm"]
    )
    assert found["plausible samples, %"] >= 98 and found["AUC, real against broken"] >= 0.95


def test_a_collapsed_prior_is_plausible_but_covers_nothing():
    prior, clips = PosePrior.shipped("authored"), authored_clips()
    collapsed, whole = evaluate_linear(prior, clips, components=0, count=300), evaluate(prior, clips, count=300)
    assert collapsed["plausible samples, %"] == 100 and collapsed["held-out poses covered, %"] < 5
    assert whole["held-out poses covered, %"] > 30
