import html
import json
import os
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from rgbtdog_lib import PosePrior
from rgbtdog_lib.datasets.sampling import INGREDIENTS, Sources, draw_sample
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.report import page
from rgbtdog_lib.report.exercises import verdict
from rgbtdog_lib.report.tables import Table
from rgbtdog_lib.store.lessons import Lesson
from rgbtdog_lib.store.runs import Run
from rgbtdog_lib.widgets.latent import latent_explorer
from rgbtdog_lib.widgets.player import clip_player


@pytest.mark.parametrize(
    ("answer", "expected", "said"),
    [
        (3.18, np.log(24), "Right"),
        (3.2, np.log(24), "Right"),
        (3, np.log(24), "hint"),
        (89.9, 89.3, "hint"),
        (0.893, 89.3, "fraction"),
        (np.array([True, False]), 50, "mean"),
        (np.zeros(3), np.ones((3, 1)), "shape"),
        ("3.18", np.log(24), "text"),
        ({}, 1, "dict"),
        (np.nan, 1, "hint"),
        (..., 1, "Not answered"),
    ],
)
def test_the_usual_mistakes_are_told_apart(answer, expected, said):
    assert said in verdict(answer, expected, "hint")


@pytest.mark.parametrize("left_out", ["coats", "light", "fur", "occluders", "builds"])
def test_leaving_out_one_ingredient_keeps_the_pose_and_the_place(left_out):
    sources, others = Sources(), tuple(name for name in INGREDIENTS if name != left_out)
    for index in range(3):
        whole, less = (draw_sample(sources, index, size=96, use=use) for use in (INGREDIENTS, others))
        assert whole.floor.posture == less.floor.posture and (whole.floor.normal == less.floor.normal).all()
        assert left_out == "builds" or whole.dog.to_json() == less.dog.to_json()
        assert np.median(abs(whole.image[:10].astype(int) - less.image[:10])) < 8


def test_the_player_keeps_each_clips_own_time_and_resets():
    player = clip_player(authored_clips()[::6])
    play, menu, moment = player.panel.children[0], player.controls["clip"], player.controls["moment"]
    for name in menu.options:
        menu.value = name
        moment.value = moment.max
        shown = float(player.caption.split(", ")[1].split()[0])
        assert play.max * play.interval / 1000 == pytest.approx(shown, abs=0.15) and shown > 1
    player.reset()
    assert menu.value.startswith("trot") and player.caption.endswith("0.5 s: trot")


def test_latent_sliders_are_named_by_what_they_move():
    names = list(latent_explorer(PosePrior.shipped()).controls)[1:]
    assert len(names) == 6 and {name.split()[-1] for name in names} <= {
        "up",
        "down",
        "left",
        "right",
        "forward",
        "back",
    }


def test_a_measures_name_is_not_shown_as_an_email_address():
    shown = Table(pd.DataFrame({"PCK@0.15": [1.0]}), "By PCK@0.15.")._repr_markdown_()
    assert "@" not in shown and html.unescape(shown).count("PCK@0.15") == 2


def test_the_report_names_every_rejected_fit(fitted, tmp_path, monkeypatch):
    content = json.loads((fitted / "annotations.json").read_text())
    for record in content["annotations"]:
        record |= {"accepted": False, "reason": f"<reason {record['id']}>"}
    (tmp_path / "annotations.json").write_text(json.dumps(content))
    monkeypatch.setattr(page, "WORST", 1)
    monkeypatch.setattr(page, "OTHERS", 1)
    page.write_fit_page(tmp_path, (fitted / read_coco(fitted)["info"]["images"]).resolve())
    listed = (tmp_path / "report.html").read_text().split("Every rejected fit")[1]
    assert all(f"&lt;reason {record['id']}&gt;" in listed for record in content["annotations"])


def test_a_lesson_finds_the_data_beside_its_folder(data, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(data)
    (tmp_path / "my-lessons").mkdir()
    monkeypatch.chdir(tmp_path / "my-lessons")
    assert Run.of({"data": "data"}).data == data


def test_a_lesson_runs_in_this_python_whatever_other_kernel_has_its_name(tmp_path, monkeypatch):
    (other := tmp_path / "kernels/python3").mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    cell = nbformat.v4.new_code_cell("print(6 * 7)")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "a.ipynb")
    Lesson(tmp_path / "a.ipynb").run(tmp_path / "b.ipynb", {})
    assert nbformat.read(tmp_path / "b.ipynb", 4).cells[-1].outputs[0].text == "42\n"
    assert Path(os.environ["JUPYTER_PATH"]) == tmp_path
