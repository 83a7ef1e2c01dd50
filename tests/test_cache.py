"""The one cache, as notebooks and commands meet it."""

import json
import os
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import psutil
import pytest
from conftest import cli, command, files_in, in_process, stanford_entries
from PIL import Image, ImageOps

from rgbtdog_lib import InputError, PosePrior, StoredSet
from rgbtdog_lib.store.code import PACKAGE
from rgbtdog_lib.store.jobs import cached
from rgbtdog_lib.store.keys import key_of
from rgbtdog_lib.store.runs import Run


def stamped(*given):
    return time.time_ns()


def test_a_result_is_made_again_exactly_when_an_input_differs(tmp_path):
    (tmp_path / "a").write_text("one")
    (tmp_path / "b").write_text("one")
    first = cached(tmp_path / "cache", stamped, np.arange(3), tmp_path / "a")
    assert cached(tmp_path / "cache", stamped, np.arange(3), tmp_path / "b") == first
    assert cached(tmp_path / "cache", stamped, np.arange(4), tmp_path / "a") != first
    (tmp_path / "a").write_text("two")
    assert cached(tmp_path / "cache", stamped, np.arange(3), tmp_path / "a") != first
    assert cached(tmp_path / "cache", stamped, np.arange(3), tmp_path / "b") == first


def test_a_notebooks_function_counts_by_its_code_and_what_it_reads():
    def key(source):
        exec(source, namespace := {"__name__": "__main__"})
        return key_of(namespace["step"])

    same = key("k = 2\ndef step(x): return k * x")
    assert same == key("k, other = 2, 5\n\ndef step(x):\n    return k * x  # doubled")
    assert same != key("k = 3\ndef step(x): return k * x")
    assert same != key("k = 2\ndef step(x): return k + x")


def test_an_edit_to_the_library_rebuilds_only_what_uses_it(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "rgbtdog_lib", ignore=shutil.ignore_patterns("__pycache__"))
    script = "from rgbtdog_lib.store.code import code_hash as h\n"
    script += "print(*(h('rgbtdog_lib.' + name) for name in ('motion.retarget', 'fit.batch', 'learn.hourglass')))"

    def hashes():
        return np.array(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split())

    def rebuilt(file, old, new):
        before, content = hashes(), (copy / file).read_bytes()
        assert old in content
        (copy / file).write_bytes(content.replace(old, new))
        return (hashes() != before).tolist()

    assert rebuilt("fit/fast.py", b"Our solver", b"A solver") == [False, False, False]
    assert rebuilt("learn/hourglass.py", b"RATE = 1e-3", b"RATE = 2e-3") == [False, False, True]
    assert rebuilt("fit/fast.py", b"FINALISTS = 3", b"FINALISTS = 4") == [False, True, False]
    assert rebuilt("assets/prior_captured.npz", b"starts", b"strats")[:2] == [False, True]
    assert rebuilt("__init__.py", b'__version__ = "', b'__version__ = "9') == [True, True, True]


def test_only_clean_deletes_and_only_what_no_run_uses(tmp_path):
    def step(amount, seed=0):
        return Run.start(out=tmp_path, seed=seed).cached(stamped, amount, seed)

    old, other_seeds, new = step(1), step(1, seed=1), step(2)
    assert step(1) == old and step(2) == new
    (tmp_path / "runs/quick/mine").mkdir()
    assert in_process("clean", "--out", tmp_path, "--dry-run").count("stamped-") == 1
    assert in_process("clean", "--out", tmp_path).count("stamped-") == 1
    assert step(2) == new and step(1, seed=1) == other_seeds and step(1) != old
    assert (tmp_path / "runs/quick/mine").exists()


def test_an_earlier_lesson_runs_first_and_a_change_in_it_flows_on(tmp_path, monkeypatch):
    def save(name, own, *cells):
        start = f"from rgbtdog_lib.store.runs import Run\nrun = Run.of(globals(), '{name}')"
        settings = nbformat.v4.new_code_cell(f"profile = data = out = seed = None\n{own} = None")
        settings.metadata.tags = ["parameters"]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        cells = [settings, *map(nbformat.v4.new_code_cell, [start, *cells])]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / f"{name}.ipynb")

    monkeypatch.chdir(tmp_path)
    note = "open('ran', 'a').write('x')"
    save("05_synth_generation", "synth_count", note, "run.give('count', run.profile.synth_count)", "1 / 0")
    save("06_training", "steps", "run.give('doubled', 2 * run.need('count'))")
    assert Run.start().need("doubled") == Run.start().need("doubled") == 800
    assert (tmp_path / "ran").read_text() == "x"

    Run.of({"synth_count": 7}, "05_synth_generation").give("count", 7)  # as a student's open lesson 5 does
    assert Run.start().need("doubled") == 14
    save("05_synth_generation", "synth_count", "run.give('count', run.profile.synth_count + 1)")
    assert Run.start().need("doubled") == 802  # as it is saved now
    with pytest.raises(InputError, match="no saved lesson gives 'tripled'"):
        Run.start().need("tripled")


@pytest.fixture
def project(dogs, tmp_path):
    """A folder with two photos, their labels and their fits."""
    folder = tmp_path / "project"
    for dog in dogs[:2]:
        (folder / "photos" / dog.file_name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(dog.photo, folder / "photos" / dog.file_name)
    (folder / "labels.json").write_text(json.dumps(stanford_entries(dogs[:2])))
    in_process(*fit_words(folder))
    return folder


def fit_words(folder):
    return "fit", folder / "labels.json", "--images", folder / "photos", "--out", folder / "fits", "--jobs", 1


def test_fits_move_with_their_photos_or_are_told_where_they_went(project, tmp_path):
    moved = project.rename(tmp_path / "renamed")
    assert "already done" in in_process(*fit_words(moved))
    assert "accepted: 2" in in_process("pgt", moved / "fits", "--out", tmp_path / "pgt")
    photos = (moved / "photos").rename(tmp_path / "elsewhere")
    for words in (("pgt", moved / "fits"), ("export", "--fit", moved / "fits")):
        out = tmp_path / f"{words[0]}.glb"
        assert "give --images" in in_process(*words, "--out", out, ok=False)
        in_process(*words, "--out", out, "--images", photos)
        assert out.exists()


def test_a_replaced_photo_or_prior_is_never_already_done(project, dogs, tmp_path):
    photo = project / "photos" / dogs[0].file_name
    others = {
        "pgt": ("pgt", project / "fits", "--out", tmp_path / "pgt"),
        "predict": ("predict", photo, "--weights", "hourglass", "--cropped", "--out", tmp_path / "found"),
        "train": ("train", tmp_path / "pgt", "--network", "hourglass", "--steps", 1, "--out", tmp_path / "net"),
    }
    for words in others.values():
        in_process(*words)
    PosePrior.shipped("authored").save(tmp_path / "prior.npz")
    assert "different prior" in in_process(*fit_words(project), "--prior", tmp_path / "prior.npz", ok=False)

    for path in (photo, tmp_path / "pgt/images/0000001.jpg"):  # of the same size and time, so only its content tells
        times = path.stat().st_atime_ns, path.stat().st_mtime_ns
        ImageOps.mirror(Image.open(path)).save(path)
        os.utime(path, ns=times)
    before = files_in(tmp_path)
    for words in (fit_words(project), *others.values()):
        assert "different set of p" in in_process(*words, ok=False)
    assert files_in(tmp_path) == before

    said = in_process("pgt", project / "fits", "--out", tmp_path / "again")
    assert f"{photo.name}: the photo has changed" in said and len(StoredSet(tmp_path / "again")) == 1
    assert "has changed" in in_process("export", "--fit", project / "fits", "--out", tmp_path / "a.glb", ok=False)


def test_a_set_that_lost_a_file_gets_it_back_and_needs_no_job_record(tmp_path):
    words = ("synth", "--count", 3, "--size", 48, "--jobs", 1, "--out", tmp_path)
    in_process(*words)
    whole, parts = files_in(tmp_path), StoredSet(tmp_path)[0].parts
    for lost in ("annotations.json", "parts/0000001.png"):
        (tmp_path / lost).unlink()
        in_process(*words)
        assert files_in(tmp_path) == whole
    (tmp_path / "job.json").unlink()
    np.testing.assert_array_equal(StoredSet(tmp_path)[0].parts, parts)


def test_workers_die_with_their_parent(tmp_path):
    parent = psutil.Popen(command("synth", "--count", 20_000, "--size", 32, "--jobs", 2, "--out", tmp_path))
    while not any(tmp_path.glob("images/0*")) and parent.poll() is None:
        time.sleep(0.02)
    children = parent.children(recursive=True)
    parent.kill()
    parent.wait()

    def running(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.time() + 20
    while any(map(running, children)) and time.time() < deadline:
        time.sleep(0.1)
    assert len(children) >= 2 and not any(map(running, children))


def test_your_own_body_travels_with_what_it_made(project, body, tmp_path):
    for breed in ("corgi", "great_dane", "labrador"):
        in_process("export", "--breed", breed, "--out", tmp_path / f"own/{breed}.obj")
    body.with_shapes(sorted(tmp_path.glob("own/*.obj"))).save(own := tmp_path / "body.npz")
    cli(*fit_words(project)[:4], "--body", own, "--out", tmp_path / "fits")
    cli("synth", "--count", 2, "--body", own, "--coats", tmp_path / "own", "--out", tmp_path / "synth")
    own.unlink()
    in_process("pgt", tmp_path / "fits", "--out", tmp_path / "pgt")
    in_process("export", "--fit", tmp_path / "fits", "--out", tmp_path / "dog.glb")
    for name in ("pgt", "synth"):
        examples = StoredSet(tmp_path / name)
        assert examples.items[0]["body"].n_beta == 2 and examples[0].parts.any()
