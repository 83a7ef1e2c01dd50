import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, command, files_in
from PIL import Image
from test_motion import bvh_text

from rgbtdog_lib import InputError, PosePrior, StoredSet, __version__
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.training import train
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.motion.clip import load_clips
from rgbtdog_lib.store.files import VERSIONS, atomic, load_arrays, save_arrays
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.runs import Run

SAMPLES = Path(__file__).parent / "samples"


def test_files_of_format_version_1_still_open():
    """The body, landmarks, priors and manifest have their samples in the shipped assets and figures."""
    assert len(load_clips(SAMPLES / "motion.npz")[0]) == 3
    assert load_network(SAMPLES / "network.npz").config["features"] == 8
    assert load_arrays(SAMPLES / "checkpoint.npz", "checkpoint")[1]["step"] == 1
    assert load_arrays(SAMPLES / "coats.npz", "coats")[0]["components"].shape == (1, 4848, 4, 4, 4, 3)
    assert fit_of(read_coco(SAMPLES / "fits")["annotations"][0]).iou > 80
    assert StoredSet(SAMPLES / "synth")[1].parts.any()
    with pytest.raises(InputError, match="different library version"), job(SAMPLES / "fits", "code", command="fit"):
        pass


def test_a_training_run_that_version_1_left_unfinished_goes_on(tmp_path):
    record = json.loads((SAMPLES / "interrupted_training/job.json").read_text())
    record["what"]["steps"] = 3
    (tmp_path / ".work").mkdir()
    (tmp_path / "job.json").write_text(json.dumps(record))
    shutil.copy(SAMPLES / "checkpoint.npz", tmp_path / ".work")
    path = train(partial(Hourglass, 8, 64), [StoredSet(SAMPLES / "synth")], [1], 3, out=tmp_path)
    before = load_arrays(SAMPLES / "checkpoint.npz", "checkpoint")[1]["history"]
    assert load_network(path).notes["history"][:-1] == before


def test_newer_formats_other_models_and_pickles_are_refused(tmp_path, monkeypatch):
    prior = PosePrior.shipped()
    with monkeypatch.context() as patch:
        patch.setitem(VERSIONS, "prior", 2)
        prior.save(tmp_path / "newer.npz")
    save_arrays(tmp_path / "other.npz", "prior", prior.arrays, model="0123")
    np.savez(tmp_path / "pickle.npz", header=np.array([{"a": 1}], object))
    for name, message in {
        "newer": "upgrade rgbtdog",
        "other": "made with model 0123",
        "pickle": "not an RGBT-Dog prior",
    }.items():
        with pytest.raises(InputError, match=rf"{name}\.npz: .*{message}"):
            PosePrior.load(tmp_path / f"{name}.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(RuntimeError), atomic(tmp_path / "a.txt") as path:
        path.write_text("half")
        raise RuntimeError
    assert files_in(tmp_path) == {"a.txt": b"old"}


def test_two_jobs_never_share_a_folder(tmp_path):
    with job(tmp_path, "code"), pytest.raises(InputError, match="another process"), job(tmp_path, "code"):
        pass


def past_a_limit(what, folder):
    """The words of a command whose input is small on disk, and enormous by its own account."""
    Image.new("1", (13_000, 13_000) if what == "photo" else (64, 64)).save(folder / "a.png")
    side, count = 200_000 if what == "labelled size" else 64, 100_000 if what == "keypoints" else 24
    entry = {"image_id": 1, "category_id": 1, "keypoints": [n for i in range(count) for n in (i % 60, 9, 2)]}
    entry["segmentation"] = {"size": [10**6, 10**6], "counts": [10**12]} if what == "mask" else None
    images = [{"id": 1, "file_name": "a.png", "width": side, "height": side}]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": [entry], "categories": [{"id": 1}]}))
    if what == "file":
        os.truncate(folder / "a.json", 2 * 10**9)
    (folder / "a.bvh").write_text(re.sub(r"Frames: \d+", "Frames: 999999999", bvh_text(authored_clip("trot"))))
    others = {"frames": ["export", "--motion", "a.bvh"], "samples": ["synth", "--count", 10**9]}
    return [*others.get(what, ["fit", "a.json", "--images", "."]), "--out", "out.glb"]


@pytest.mark.skipif(sys.platform != "linux", reason="caps a process's memory")
@pytest.mark.parametrize("what", ["photo", "labelled size", "mask", "keypoints", "file", "frames", "samples"])
def test_input_past_a_limit_is_refused_within_a_gigabyte(tmp_path, what):
    capped = ["sh", "-c", 'ulimit -d 1000000; exec "$@"', "sh", *command(*past_a_limit(what, tmp_path))]
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(capped, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 1 and not (tmp_path / "out.glb").exists()
    assert re.fullmatch(r"error: .*(limit|expected 1 to|labels are for|its size is).*\n", result.stderr), result.stderr


def test_the_version_is_the_installed_one():
    assert cli("--version").strip() == __version__ == version("rgbtdog")


def test_bad_settings_are_refused_in_one_line(tmp_path):
    assert "needs real data" in cli("reproduce", "--profile", "laptop", "--out", tmp_path, ok=False)
    assert "got 'synth_cuont'" in cli("reproduce", "--out", tmp_path, "-p", "synth_cuont", 5, ok=False)
    assert ".bvh: no such file" in cli("reproduce", "--out", tmp_path, "--data", tmp_path, ok=False)
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match="got 'profle'"):
        Run.of({"In": ["", '# Parameters\nprofle = "quick"\n']})


def test_help_and_fitting_do_not_import_torch():
    code = "import sys, rgbtdog_lib.cli; assert 'numpy' not in sys.modules;"
    code += "import rgbtdog_lib.report.page; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_tutorial_never_overwrites_a_students_work(tmp_path):
    cli("tutorial", tmp_path)
    assert len(files_in(tmp_path)) == 8
    (tmp_path / "01_model.ipynb").write_text("mine")
    assert (
        "already there" in cli("tutorial", tmp_path, ok=False) and (tmp_path / "01_model.ipynb").read_text() == "mine"
    )
