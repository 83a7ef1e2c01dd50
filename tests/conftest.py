import io
import json
import logging
import subprocess
import sys
from contextlib import redirect_stdout

import numpy as np
import pytest

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.cli import app
from rgbtdog_lib.datasets.stand_ins import render_stand_ins
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.variety import PoseBank
from rgbtdog_lib.store.errors import InputError, log
from rgbtdog_lib.store.images import read_photo
from rgbtdog_lib.store.sources import data_folder

REAL_DATA = data_folder()


@pytest.fixture(autouse=True)
def no_data_by_default(monkeypatch):
    monkeypatch.delenv("RGBTDOG_DATA", raising=False)


@pytest.fixture(scope="session")
def data():
    if REAL_DATA is None:
        pytest.skip("set RGBTDOG_DATA to test on real data")
    return REAL_DATA


@pytest.fixture(scope="session")
def body():
    return Body.load()


@pytest.fixture(scope="session")
def bank():
    return PoseBank.of(authored_clips())


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    return render_stand_ins(tmp_path_factory.mktemp("pièces et photos"))


@pytest.fixture(scope="session")
def dogs(stand_ins):
    return [dog for dog in stand_ins.dogs() if dog.visible[:20].sum() >= 12][:6]


@pytest.fixture(scope="session")
def detectable(stand_ins):
    """A stand-in that the detector takes for a dog."""
    from rgbtdog_lib.learn.detector import find_dogs

    paths = (stand_ins.folder / dog.file_name for dog in stand_ins.dogs()[::-1])
    return next(path for path in paths if any(score > 0.9 for _, score in find_dogs(read_photo(path))))


def stanford_entries(dogs):
    return [
        {
            "img_path": dog.file_name,
            "img_width": dog.size[0],
            "img_height": dog.size[1],
            "img_bbox": dog.extent.tolist(),
            "joints": np.column_stack([dog.xy, dog.visible]).tolist(),
            "seg": dog.segmentation["counts"],
        }
        for dog in dogs
    ]


@pytest.fixture(scope="session")
def labels_file(stand_ins, dogs):
    path = stand_ins.folder / "labels.json"
    path.write_text(json.dumps(stanford_entries(dogs)))
    return path


def command(*words):
    return [sys.executable, "-m", "rgbtdog_lib", *map(str, words)]


def cli(*words, ok=True, **options):
    result = subprocess.run(command(*words), capture_output=True, text=True, **options)
    assert (result.returncode == 0) == ok, result.stderr
    if not ok:
        assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    return result.stdout + result.stderr


def in_process(*words, ok=True):
    """What a command says, without the second that it takes to start Python."""
    handler = logging.StreamHandler(said := io.StringIO())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with redirect_stdout(said):
            app([str(word) for word in words], standalone_mode=False)
        assert ok, said.getvalue()
    except InputError as error:
        assert not ok, error
        said.write(f"error: {error}")
    finally:
        log.removeHandler(handler)
    return said.getvalue()


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def fitted(stand_ins, labels_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("fits")
    cli("fit", labels_file, "--images", stand_ins.folder, "--out", out, "--jobs", 1)
    return out
