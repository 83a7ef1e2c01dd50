import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, files_in
from PIL import Image

from rgbtdog_lib import InputError, PosePrior
from rgbtdog_lib.fit.batch import fit_of
from rgbtdog_lib.labels.writers import read_coco
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.motion.clip import load_clips
from rgbtdog_lib.store import runs
from rgbtdog_lib.store.files import VERSIONS, atomic, load_arrays, save_arrays
from rgbtdog_lib.store.images import read_photo
from rgbtdog_lib.store.jobs import job
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.store.sources import Source, fetch

SAMPLES = Path(__file__).parent / "samples"


def test_files_of_format_version_1_still_open():
    """The body, landmarks, priors and manifest have their samples in the shipped assets and figures."""
    assert len(load_clips(SAMPLES / "motion.npz")[0]) == 3
    assert load_network(SAMPLES / "network.npz").config["features"] == 8
    assert load_arrays(SAMPLES / "checkpoint.npz", "checkpoint")[1]["step"] == 1
    assert load_arrays(SAMPLES / "coats.npz", "coats")[0]["components"].shape == (1, 4848, 4, 4, 4, 3)
    assert fit_of(read_coco(SAMPLES / "fits")["annotations"][0]).iou > 80
    with job(SAMPLES / "fits", command="fit") as claim:
        assert claim.done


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
    with job(tmp_path, command="a"), pytest.raises(InputError, match="another process"), job(tmp_path, command="a"):
        pass


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_photo_past_the_limit_is_refused(tmp_path):
    Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="past the limit"):
        read_photo(tmp_path / "huge.png")


def test_a_stage_is_rebuilt_exactly_when_something_changed(tmp_path, monkeypatch):
    built = []

    def stage(inputs, seed=0):
        return Run.start(out=tmp_path, seed=seed).made(
            "stage", "body", inputs, lambda folder: built.append(folder.mkdir())
        )

    assert stage([1]) == stage([1]) and len(built) == 1
    stage([2]), stage([2], seed=1)
    monkeypatch.setattr(runs, "code_hash", lambda layer: "edited")
    last = stage([2], seed=1)
    assert len(built) == 4 and [path for path in last.parent.iterdir() if path.is_dir()] == [last]


def test_bad_settings_are_refused_in_one_line(tmp_path):
    assert "needs real data" in cli("reproduce", "--profile", "laptop", "--out", tmp_path, ok=False)
    assert "got 'synth_cuont'" in cli("reproduce", "--out", tmp_path, "-p", "synth_cuont", 5, ok=False)
    assert ".bvh: no such file" in cli("reproduce", "--out", tmp_path, "--data", tmp_path, ok=False)
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match="got 'profle'"):
        Run.of({"In": ["", '# Parameters\nprofle = "quick"\n']})


def test_fetch_verifies_and_resumes(tmp_path):
    content, asked, cut = json.dumps(list(range(999))).encode(), [], {"/b"}

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100] if self.path in cut else content)

    with HTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base, digest = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(content).hexdigest()
        wanted = [Source(f"set/{name}", name, digest) for name in "ab"]
        with pytest.raises(InputError, match="set/b: the download"):
            fetch(tmp_path, wanted, base)
        cut.clear()
        fetch(tmp_path, wanted, base)
        for source, message in {
            Source("c", "c", "0" * 64): "wrong checksum",
            Source("../d", "d", digest): "leaves the data folder",
        }.items():
            with pytest.raises(InputError, match=message):
                fetch(tmp_path, [source], base)
        server.shutdown()
    assert asked == ["/a", "/b", "/b", "/c"] and list(files_in(tmp_path).values()) == [content] * 2


def test_help_and_fitting_do_not_import_torch():
    code = "import sys, rgbtdog_lib.cli; assert 'numpy' not in sys.modules;"
    code += "import rgbtdog_lib.report.page; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_tutorial_never_overwrites_a_students_work(tmp_path):
    cli("tutorial", tmp_path)
    assert len(files_in(tmp_path)) == 7
    (tmp_path / "01_model.ipynb").write_text("mine")
    assert (
        "already there" in cli("tutorial", tmp_path, ok=False) and (tmp_path / "01_model.ipynb").read_text() == "mine"
    )
