import ast
import importlib.util
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from test_motion import bvh_text

from rgbtdog_lib import PosePrior, cli
from rgbtdog_lib.datasets.films import EXAMPLE, write_film
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.report.publish import asset_hash
from rgbtdog_lib.report.tables import study
from rgbtdog_lib.store.files import ASSETS, fingerprint, read_json, read_text
from rgbtdog_lib.store.lessons import shipped_lessons, solve_exercises

ROOT = Path(__file__).parents[1]
spec = importlib.util.spec_from_file_location("build_docs", ROOT / "tools/build_docs.py")
build_docs = importlib.util.module_from_spec(spec)
spec.loader.exec_module(build_docs)


def test_the_docs_numbers_are_the_recorded_ones_and_their_links_lead_somewhere():
    for page in build_docs.PAGES:
        text = read_text(page)
        assert build_docs.filled(text) == text, f"{page.name}: run tools/build_docs.py"
        assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", text)), page.name


def test_the_published_results_come_from_the_shipped_assets():
    folder = ROOT / "figures/laptop"
    manifest = read_json(folder / "manifest.json")
    assert manifest["assets"] == {name: asset_hash(name) for name in manifest["assets"]}
    assert {f"figure_{n}.png" for n in range(1, 9)} | {f"table_{n}.csv" for n in range(1, 5)} <= set(manifest["files"])
    assert all(fingerprint(folder / name) == entry["hash"] for name, entry in manifest["files"].items())
    assert all("stand-ins" in manifest["files"][f"figure_{n}.png"]["data"] for n in range(3, 9))
    made = manifest["files"]["table_4.csv"]["made"]
    assert PosePrior.shipped().hash == made["prior"]


def test_the_model_card_scores_the_networks_that_ship():
    for name in ("head", "hourglass"):
        assert f"{name} ({load_network(name).hash[:8]})" in study("shipped").frame.columns


def test_every_public_name_has_a_docstring():
    def undocumented(node):
        for child in node.body:
            if isinstance(child, (ast.FunctionDef, ast.ClassDef)) and not child.name.startswith("_"):
                yield from [] if ast.get_docstring(child) else [child.name]
                yield from undocumented(child) if isinstance(child, ast.ClassDef) else []

    paths = ASSETS.parent.rglob("*.py")
    assert not [f"{path.name}: {name}" for path in paths for name in undocumented(ast.parse(read_text(path)))]


@pytest.mark.parametrize("path", [lesson.path for lesson in shipped_lessons()], ids=lambda path: path.stem)
def test_each_notebook_is_clean_and_has_its_exercises(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert code[0].metadata.tags == ["parameters"] and not any(cell.outputs for cell in code)
    exercises = [cell for cell in code if "exercise" in cell.metadata.get("tags", ())]
    assert len(exercises) >= 3 and all("= ..." in cell.source for cell in exercises)
    solve_exercises(notebook)
    assert not any("= ..." in cell.source for cell in exercises)


@pytest.mark.models
@pytest.mark.parametrize("pages", [["README.md"], ["docs/commands.md", "docs/model.md", "docs/kit.md"]])
def test_every_snippet_and_command_runs(pages, dogs, stand_ins, detectable, labels_file, tmp_path, monkeypatch):
    """CI runs the make commands, and the ones in `text` blocks need a network or another machine."""
    for dog in dogs:
        (tmp_path / "photos" / dog.file_name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(stand_ins.folder / dog.file_name, tmp_path / "photos" / dog.file_name)
    shutil.copy(detectable, tmp_path / "photo.jpg")
    shutil.copy(labels_file, tmp_path / "labels.json")
    (tmp_path / "clip.bvh").write_text(bvh_text(authored_clip("trot")))
    write_film(tmp_path / "clip.mp4", authored_clip("trot"), range(6), EXAMPLE)
    monkeypatch.chdir(tmp_path)
    for page in pages:
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", read_text(ROOT / page), re.DOTALL):
            if language == "python":
                exec(code, {})
            for words in (shlex.split(line) for line in code.splitlines() if line.startswith("rgbtdog ")):
                cli.app(words[1:], standalone_mode=False)
                assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()
