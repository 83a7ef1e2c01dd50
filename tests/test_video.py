import io
import json
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from conftest import files_in, in_process

from rgbtdog_lib import Dog, InputError, Settings, read_clip
from rgbtdog_lib.body.skeleton import TOES, J, part_ids
from rgbtdog_lib.capture import video
from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.capture.looks import PAIRS, Look, untangled
from rgbtdog_lib.capture.shots import with_ends
from rgbtdog_lib.capture.tracking import Tracker
from rgbtdog_lib.datasets.films import EXAMPLE, UNHIDDEN, example_photos, write_film
from rgbtdog_lib.datasets.sampling import Sources, film_frame
from rgbtdog_lib.fit import soundness
from rgbtdog_lib.fit.fitting import Fit, fit_dog
from rgbtdog_lib.fit.track import Sighting, fit_stretch
from rgbtdog_lib.labels.landmarks import keypoints_3d, labelled_rendering
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.motion import gait
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.motion.bvh import read_bvh
from rgbtdog_lib.render.camera import Camera, framed, view
from rgbtdog_lib.render.renderer import render
from rgbtdog_lib.report.figurine import fitted_figurine
from rgbtdog_lib.report.gltf import TO_GLTF
from rgbtdog_lib.store import videos
from rgbtdog_lib.store.images import photos_in, read_photo
from rgbtdog_lib.store.videos import Frame, count_frames, read_frames, write_video

TROT = authored_clip("trot", 7)


def frames_of(pictures, times=None):
    return [Frame(n, n / 30 if times is None else times[n], picture) for n, picture in enumerate(pictures)]


def ramp(count):
    return [np.full((48, 64, 3), 40 + 2 * number, np.uint8) for number in range(count)]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "le trot é.mp4"
    return path, write_film(path, TROT, range(48), EXAMPLE)


@pytest.fixture(scope="module")
def tracked(film):
    out = film[0].parent / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(video, "PIECE", 20)
        return out, in_process("predict", film[0], "--cropped", "--fit", "--out", out)


def test_uneven_times_come_back(tmp_path):
    times = [0, 0.03, 0.1, 0.11, 0.3]
    write_video(tmp_path / "a.mov", frames_of(ramp(5), times))
    assert [frame.time for frame in read_frames(tmp_path / "a.mov")] == pytest.approx(times, abs=1e-3)
    assert [frame.number for frame in read_frames(tmp_path / "a.mov", [1, 3])] == [1, 3]


def test_a_phone_held_upright_gives_upright_frames(tmp_path):
    (stored := np.zeros((48, 64, 3), np.uint8))[:, :16] = 255
    write_video(tmp_path / "a.mp4", frames_of([stored] * 2))
    content, (one, minus) = (tmp_path / "a.mp4").read_bytes(), (b"\0\1\0\0", b"\xff\xff\0\0")
    at = content.index(one + bytes(12) + one, content.index(b"tkhd"))
    clockwise = bytes(4) + one + bytes(4) + minus + bytes(4)  # the track's matrix, as a phone writes it
    (tmp_path / "a.mp4").write_bytes(content[:at] + clockwise + content[at + 20 :])
    picture = next(read_frames(tmp_path / "a.mp4")).picture
    assert picture.shape == (64, 48, 3) and picture[:14].min() > 200 and picture[18:].max() < 50


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mpeg4"), ("a.webm", "libvpx"), ("a.MTS", "libx264")])
def test_other_containers_give_the_same_frames(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as file:
        stream = file.add_stream(codec, Fraction(30))
        stream.codec_context.width, stream.codec_context.height = 64, 48
        for picture in [*(av.VideoFrame.from_ndarray(each, "rgb24") for each in ramp(9)), None]:
            file.mux(stream.encode(picture))
    frames = list(read_frames(tmp_path / name))
    assert count_frames(tmp_path / name) == 9 and frames[-1].time == pytest.approx(8 / 30, abs=2e-3)
    assert [frame.picture.mean() for frame in frames] == pytest.approx(range(40, 58, 2), abs=4)


def test_a_damaged_or_overlong_video_is_refused_before_anything_is_written(film, tmp_path, monkeypatch):
    whole, bad = film[0].read_bytes(), tmp_path / "bad.mp4"
    (tmp_path / "other.mp4").write_bytes(whole)
    for content in (b"", b"woof", whole[: len(whole) * 3 // 4], b"ffconcat version 1.0\nfile other.mp4\n"):
        bad.write_bytes(content)
        assert "bad.mp4" in in_process("predict", bad, "--out", tmp_path / "out", ok=False)
    monkeypatch.setattr(videos, "MAX_VIDEO_FRAMES", 40)
    with pytest.raises(InputError, match="limit of 40 frames"):
        count_frames(film[0])
    assert not (tmp_path / "out").exists()


def test_a_cut_a_black_frame_and_a_hole_end_a_shot_and_a_fast_pan_does_not(random):
    wide = random.integers(256, size=(2, 6, 80, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
    pan = [wide[0, :, left : left + 64] for left in range(0, 20, 4)]
    still, black = [wide[1, :, :64]] * 3, np.zeros((48, 64, 3), np.uint8)
    for pictures, times, ends in (
        (pan, None, [4]),
        ([pan[0]] * 3 + still, None, [2, 5]),
        ([*still, black, *still], None, [2, 3, 6]),
        (still, [0, 0.1, 1], [1, 2]),
    ):
        assert [frame.number for frame, is_last in with_ends(frames_of(pictures, times)) if is_last] == ends


def test_a_track_is_steadier_than_its_frames_and_keeps_its_gallop(random):
    samples = [film_frame(Sources(), authored_clip("run", 7), frame, EXAMPLE, 256, UNHIDDEN) for frame in range(16)]
    truth, sightings = np.array([each.dog.joints() / each.dog.scale for each in samples]), []
    for frame, sample in enumerate(samples):
        labels = labelled_rendering("", sample.dog, sample.camera, sample.labels.depth)
        sightings.append(Sighting(labels.but(xy=labels.xy + random.normal(0, 2, (24, 2))), None, frame / 30))
    stretch = fit_stretch(sightings, Settings(), samples[0].dog.shape)
    together = np.array([stretch.fit_at(each.time, each.labels).dog.joints() for each in sightings])
    apart = np.array([fit_dog(each.labels, shape=samples[0].dog.shape).dog.joints() for each in sightings])
    assert soundness.shake(together) < 0.6 * soundness.shake(apart)
    ours, theirs = (soundness.centred(joints)[:, TOES, 0].std(0) for joints in (together, truth))
    assert ours == pytest.approx(theirs, rel=0.2)


def test_legs_that_were_taken_for_each_other_are_put_back():
    camera, looks = Camera.centred(256), []
    for frame in range(0, 30, 2):
        keypoints = camera.project(keypoints_3d(framed(TROT.dog(frame), camera, view(1.5))))
        parts, box = np.array([part_ids("left_hind")], np.uint8), np.array([0, 0, 230, 150])
        looks.append(Look(frame, frame / 30, keypoints, np.ones(67), box, parts, None))
    apart = np.argmax([np.ptp(look.keypoints[TOES[2:], 0]) for look in looks[2:-2]]) + 2
    tangled = [look.swapped(PAIRS[1]) if at == apart else look for at, look in enumerate(looks)]
    assert (tangled[apart].parts == part_ids("right_hind")).all()
    for ours, true in zip(untangled(tangled), looks):
        assert (ours.keypoints == true.keypoints).all() and (ours.parts == true.parts).all()


def test_the_stride_is_found_when_left_and_right_are_mixed_up(random):
    times, reaches = np.arange(len(TROT)) / TROT.fps, gait.reaches(TROT.joints)
    true = gait.stride_time(TROT.joints, times, 0.5)
    for ahead_is_left in (True, random.random((len(TROT), 2)) < 0.5):
        joints = TROT.joints.copy()
        swaps = (reaches[:, ::2] > reaches[:, 1::2]) != ahead_is_left
        for pair, is_swapped in zip(np.reshape(TOES, (2, 2)), swaps.T):
            joints[np.ix_(is_swapped, pair)] = joints[np.ix_(is_swapped, pair[::-1])]
        assert gait.stride_time(joints, times, 0.5) == pytest.approx(true, rel=0.05)


def test_angles_contacts_and_strides_of_known_motion():
    times = np.arange(len(TROT)) / TROT.fps
    down = gait.contacts(TROT.joints, times, 0.5)
    planted = np.linalg.norm(np.gradient(TROT.joints[:, TOES], times, axis=0), axis=-1) < 0.3
    assert (down == planted).mean() > 0.8 and 0.3 < down.mean() < 0.7
    steps = np.diff(times[1:][down[1:, 0] & ~down[:-1, 0]])
    assert gait.stride_time(TROT.joints, times, 0.5) == pytest.approx(steps.mean(), rel=0.05)
    standing = authored_clip("stand")
    assert gait.stride_time(standing.joints, np.arange(len(standing)) / standing.fps, 0.5) is None

    (bent := np.zeros((43, 3)))[J["LeftForeArm"], 1] = -0.5
    elbows = gait.joint_angles(np.stack([Dog().joints(), Dog(pose=bent).joints()]))["left_elbow"]
    assert elbows[0] - elbows[1] == pytest.approx(np.degrees(0.5), abs=1)


def test_a_dog_seen_head_on_is_doubted():
    camera, doubts = Camera.centred(256), []
    for azimuth in (0.1, 1.5):
        dog = framed(Dog(), camera, view(azimuth, 0.1))
        doubts.append(video._doubt(Fit(labelled_rendering("", dog, camera, render(dog, camera).depth), camera, [dog])))
    assert doubts == ["the dog is seen end-on", None]


@pytest.mark.models
def test_a_video_becomes_one_steady_dog(film, tracked):
    (out, said), truth = tracked, film[1]
    content = read_coco(out)
    records = content["annotations"]
    assert [(each["track_id"], each["image"]["frame"]) for each in records] == [(1, frame) for frame in range(48)]
    assert [image["time"] for image in content["images"]] == pytest.approx(np.arange(48) / 30, abs=1e-4)
    assert np.ptp([each["parameters"]["shape"] for each in records], axis=0).max() < 1e-9
    joints = np.array([each["keypoints_3d"] for each in records])
    assert soundness.shake(joints) < 2 * soundness.shake(truth) and soundness.track_error(joints, truth) < 0.06
    true_stride = gait.stride_time(TROT.joints, np.arange(len(TROT)) / TROT.fps, 0.5)
    assert content["info"]["tracks"][0]["stride_s"] == pytest.approx(true_stride, rel=0.05) and "stride" in said

    keypoints = pd.read_csv(out / "tracks/1_keypoints.csv", header=[0, 1, 2], index_col=0)
    assert keypoints.columns.names == ["scorer", "bodyparts", "coords"] and keypoints.shape == (48, 3 * 67)
    assert keypoints.loc[7, ("rgbtdog", "Root", "y")] == records[7]["keypoints"][1]
    angles = pd.read_csv(out / "tracks/1_angles.csv")
    theirs = gait.joint_angles(truth)
    assert all(np.corrcoef(angles[name], theirs[name])[0, 1] > 0.5 for name in ("left_carpus", "right_carpus"))
    assert count_frames(out / "overlay.mp4") == 48


@pytest.mark.models
def test_a_track_exports_and_its_bvh_reads_back(tracked, tmp_path):
    for name in ("dog.glb", "dog.bvh"):
        in_process("export", "--fit", tracked[0], "--track", 1, "--out", tmp_path / name)
    data = (tmp_path / "dog.glb").read_bytes()
    content = json.load(io.BytesIO(data[20 : 20 + int.from_bytes(data[12:16], "little")]))
    assert content["accessors"][content["animations"][0]["samplers"][0]["input"]]["count"] == 48

    figurine, bvh = fitted_figurine(tracked[0], coat="yellow"), read_bvh(tmp_path / "dog.bvh")
    ours = np.stack([figurine.motion.dog(frame, figurine.dog).joints() for frame in range(48)])
    np.testing.assert_allclose(bvh.world(slice(None))[0] / 100, ours[..., TO_GLTF], atol=1e-4)
    again = read_clip(tmp_path / "dog.bvh")
    assert len(again) == 48 and again.fps == pytest.approx(30, abs=0.01)
    assert soundness.track_error(again.joints, ours) < 0.02
    assert "has no track 2; it has 1" in in_process(
        "export", "--fit", tracked[0], "--track", 2, "--out", tmp_path / "no.glb", ok=False
    )


@pytest.mark.models
def test_a_dog_is_followed_whole_behind_a_pole(film):
    network, frames = load_network("head"), list(read_frames(film[0], range(0, 28, 2)))
    tracker = Tracker(cropped=True)
    tracker.look(network, frames[0])
    left, _, width, _ = tracker.dogs[1].box
    widths = []
    for frame, share in zip(frames[1:], np.linspace(-0.1, 1, len(frames) - 1)):
        pole = int(left + share * width)
        frame.picture[:, max(pole, 0) : pole + int(0.15 * width)] = (30, 60, 190)
        tracker.look(network, frame, surely=True)
        widths.append(tracker.dogs[1].box[2])
    assert min(widths) > 0.75 * width


def test_a_gap_ends_the_track_and_a_killed_run_ends_as_a_whole_one(film, tmp_path, monkeypatch):
    pictures = [frame.picture for frame in read_frames(film[0], range(20))]
    pictures[9:11] = [0 * pictures[0]] * 2
    write_video(tmp_path / "a.mp4", frames_of(pictures))
    labeller = Labeller.of("hourglass", cropped=True, fit=True)
    monkeypatch.setattr(video, "PIECE", 6)
    whole = video.predict_video(tmp_path / "a.mp4", tmp_path / "whole", labeller, overlay=False)
    tracks = {record["image"]["frame"]: record["track_id"] for record in read_coco(whole)["annotations"]}
    assert tracks == dict.fromkeys(range(9), 1) | dict.fromkeys(range(11, 20), 2)

    write, calls = video.write_json, []

    def killed(*arguments):
        write(*arguments)
        calls.append(1)
        if len(calls) in (2, 5):  # once in each pass
            raise KeyboardInterrupt

    monkeypatch.setattr(video, "write_json", killed)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            video.predict_video(tmp_path / "a.mp4", tmp_path / "again", labeller, overlay=False)
    video.predict_video(tmp_path / "a.mp4", tmp_path / "again", labeller, overlay=False)
    assert files_in(tmp_path / "again") == files_in(whole) and len(calls) == 8


@pytest.mark.models
def test_two_dogs_keep_their_own_tracks(data, tmp_path):
    walk = [read_photo(path)[::2, ::2] for path in photos_in(data / "photos/badja/DAVIS/JPEGImages/480p/dog")[:8]]
    write_video(tmp_path / "two.mp4", frames_of([np.hstack([picture, picture[:, ::-1]]) for picture in walk]))
    records = read_coco(video.predict_video(tmp_path / "two.mp4", tmp_path / "out", Labeller.of()))["annotations"]
    assert len(records) == 16 and len({(each["track_id"], each["bbox"][0] < 427) for each in records}) == 2


@pytest.mark.models
def test_photos_of_one_dog_share_a_build(tmp_path):
    photos = example_photos(tmp_path / "example")
    assert "needs --fit" in in_process("predict", photos, "--same-dog", "--out", tmp_path / "no", ok=False)
    in_process("predict", photos, "--cropped", "--fit", "--same-dog", "--out", tmp_path / "out")
    records = read_coco(tmp_path / "out")["annotations"]
    assert len(records) == 4 and {record["track_id"] for record in records} == {1}
    assert np.ptp([record["parameters"]["shape"] for record in records], axis=0).max() < 0.01
    first, last = (fitted_figurine(tmp_path / "out", records[at]["id"]) for at in (0, -1))
    assert (first.atlas == last.atlas).all() and first.motion is None


def test_badjas_frames_are_a_track(data, tmp_path):
    badja = data / "photos/badja"
    in_process("fit", badja / "joint_annotations/dog.json", "--images", badja, "--out", tmp_path / "fits", "--jobs", 1)
    records = read_coco(tmp_path / "fits")["annotations"]
    assert {record["track_id"] for record in records} == {1} and np.mean([each["pck"] for each in records]) > 90
    in_process("export", "--fit", tmp_path / "fits", "--out", tmp_path / "dog.bvh")
    assert len(read_bvh(tmp_path / "dog.bvh").values) == 55 - 3 + 1
