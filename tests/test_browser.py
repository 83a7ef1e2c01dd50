"""Real clients: the Khronos validator, three.js and JupyterLab. They need Chromium, and `npm install` in tests/."""

import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from io import BytesIO
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from rgbtdog_lib.datasets.films import UNHIDDEN
from rgbtdog_lib.datasets.sampling import Sources, film_frame
from rgbtdog_lib.motion.authored import authored_clip
from rgbtdog_lib.report.export import export
from rgbtdog_lib.report.figurine import breed_figurine
from rgbtdog_lib.report.gltf import TO_GLTF

HERE, CHROMIUM = Path(__file__).parent, shutil.which("chromium") or shutil.which("google-chrome")
READY = CHROMIUM and (HERE / "node_modules").is_dir()
pytestmark = pytest.mark.skipif(
    not READY and not os.environ.get("CI"), reason="needs Chromium and `npm install` in tests/"
)


@pytest.fixture
def page(tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader", "--disable-quic"]
        )
        yield (opened := browser.new_page(viewport={"width": 1300, "height": 8000}))
        opened.screenshot(path=tmp_path / "last.png")
        browser.close()


def test_the_glb_is_valid_and_three_js_poses_it_as_we_do(page, tmp_path):
    figurine, clip, path = breed_figurine("corgi"), authored_clip("run"), tmp_path / "dog.glb"
    export(path, figurine, clip)
    dog = figurine.dog
    script = "require('gltf-validator').validateBytes(new Uint8Array(fs.readFileSync(process.argv[1])))"
    script += ".then(r => console.log(JSON.stringify(r.issues)))"
    issues = json.loads(subprocess.run(["node", "-e", script, path], cwd=HERE, capture_output=True, check=True).stdout)
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues

    def serve(route):
        name = route.request.url.split("localhost/")[1]
        html = '<script type="importmap">{"imports": {"three": "/build/three.module.js"}}</script>'
        route.fulfill(path=HERE / "node_modules/three" / name) if name else route.fulfill(
            body=html, content_type="text/html"
        )

    page.route("http://localhost/**", serve)
    page.goto("http://localhost/")
    still, moving = page.evaluate(
        """async ([data, time]) => {
            const THREE = await import('three'), {GLTFLoader} = await import('/examples/jsm/loaders/GLTFLoader.js');
            const bytes = Uint8Array.from(atob(data), c => c.charCodeAt(0));
            const gltf = await new GLTFLoader().parseAsync(bytes.buffer, '');
            const mesh = gltf.scene.getObjectByName('Dog'), mixer = new THREE.AnimationMixer(gltf.scene);
            if (mesh.material.map.image.width != 1024) throw 'no texture';
            const vertices = () => (gltf.scene.updateMatrixWorld(true), Array.from(
                {length: mesh.geometry.attributes.position.count},
                (_, i) => mesh.getVertexPosition(i, new THREE.Vector3()).toArray()));
            const still = vertices();
            mixer.clipAction(gltf.animations[0]).play();
            mixer.setTime(time);
            return [still, vertices()];
        }""",
        [base64.b64encode(path.read_bytes()).decode(), 17 / clip.fps],
    )
    for theirs, ours in ((still, dog), (moving, clip.dog(17, dog))):
        assert KDTree(theirs).query(ours.points()[:2426, TO_GLTF])[0].max() < 1e-3


WIDGETS = {
    "shape": "shape_explorer()",
    "coats": "coat_explorer()",
    "player": "clip_player(authored_clips())",
    "latent": "latent_explorer(Settings().prior)",
    "fitting": "fit_explorer(dogs, Settings())",
    "sampler": "synth_explorer(Sources())",
    "augmentation": "augmentation_explorer(LiveSet(5, Sources()))",
    "results": "results_explorer(networks, dogs)",
    "your_dog": 'YourDog(photo, "A stand-in.", Labeller.of(fit=True), Path("uploads"))',
}
OTHER_CELLS = [
    'turnable(Dog.of_breed("corgi"), authored_atlas("saddle"), "A corgi.")',
    'for _ in progress(range(100), "waiting"):\n    time.sleep(0.05)',
]
SETUP = """import time
from pathlib import Path
from rgbtdog_lib import Dog, LiveSet, Settings
from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.coat.pca import authored_atlas
from rgbtdog_lib.datasets.films import example_photos
from rgbtdog_lib.store.progress import progress
from rgbtdog_lib.widgets.viewer import turnable
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.datasets.stand_ins import photos_of
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.store.runs import Run
dogs = photos_of(Run.start()).of_split("train")[:3]
photo = example_photos(Path("example")) / "walk.jpg"
networks = [load_network("hourglass")]"""


@pytest.fixture
def lab(tmp_path):
    cells = [
        SETUP,
        *(f"from rgbtdog_lib.widgets.{name} import {call.split('(')[0]}\n{call}" for name, call in WIDGETS.items()),
        *OTHER_CELLS,
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel),
        tmp_path / "all.ipynb",
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    quiet = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    words = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--expose-app-in-browser",
        *quiet,
    ]
    folders = dict.fromkeys(
        ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_WORKSPACES_DIR"], str(tmp_path / ".jupyter")
    )
    server = subprocess.Popen(words, cwd=tmp_path, env=os.environ | folders | {"JUPYTER_TOKEN": token})
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.2)
    yield f"http://127.0.0.1:{port}/lab/tree/all.ipynb?token={token}"
    server.terminate()
    server.wait(30)


@pytest.mark.models
def test_every_widget_redraws_in_jupyterlab(lab, page, tmp_path):
    from playwright.sync_api import expect

    page.goto(lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'", timeout=90_000
    )
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    panels, figures = page.locator(".rgbtdog-controls"), page.locator(".rgbtdog-picture")
    expect(figures).to_have_count(len(WIDGETS), timeout=120_000)
    expect(page.locator(".jp-OutputArea").get_by_text("waiting:")).to_be_visible(timeout=20_000)

    def changes(figure, action):
        before = figure.locator("img").get_attribute("src")
        action()
        expect(figure.locator("img")).not_to_have_attribute("src", before, timeout=30_000)
        return before

    def drag(target, x, y):
        box = target.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y, steps=3)
        page.mouse.up()

    for panel, figure in zip(panels.all(), figures.all()):
        track = panel.locator(".noUi-base").first
        first = changes(figure, partial(track.click, position={"x": 0.8 * track.bounding_box()["width"], "y": 2}))
        panel.get_by_text("Reset").click()
        expect(figure.locator("img")).to_have_attribute("src", first, timeout=30_000)

    yours, figure = panels.last, figures.last
    nose = yours.locator("circle[data-name=nose]")
    before = changes(figure, partial(drag, nose, 30, 30))
    expect(yours.locator("svg text")).to_have_text("nose")
    yours.locator("svg").first.click(position={"x": 100, "y": 10})  # moves nothing, so one undo is enough
    yours.get_by_text("Undo").click()
    expect(figure.locator("img")).to_have_attribute("src", before, timeout=30_000)

    photo = film_frame(Sources(), authored_clip("trot"), 0, 6, 384, UNHIDDEN).image  # one that the detector knows
    Image.fromarray(np.hstack([photo, photo[:, ::-1]])).resize((3000, 1500)).save(tmp_path / "two.bmp")  # 13 MB
    changes(figure, partial(yours.locator("input[type=file]").set_input_files, tmp_path / "two.bmp"))
    changes(figure, partial(yours.locator("select").first.select_option, label="2 of 2, from the left"))
    yours.get_by_text("Make the GLB").click()
    with page.expect_download() as download:
        yours.get_by_text("Download dog.glb").click()
    assert Path(download.value.path()).read_bytes()[:4] == b"glTF"

    viewer = page.locator(".rgbtdog-viewer")
    viewer.scroll_into_view_if_needed()

    def silhouette():  # of the dog, which is on white
        return np.array(Image.open(BytesIO(viewer.screenshot())).convert("L")) < 240

    def eventually(holds):  # its frame has a process of its own, which loads, takes the mouse and draws in its own time
        for _ in range(20):
            if holds():
                return True
            page.wait_for_timeout(1000)
        return False

    def has_a_dog(mask):
        return mask.mean() > 0.02

    def turns():
        drag(viewer, 200, 0)
        after = silhouette()
        return has_a_dog(after) and (after != before).mean() > 0.01

    assert eventually(lambda: has_a_dog(silhouette()))
    before = silhouette()
    assert eventually(turns)
    assert page.locator("[data-mime-type='application/vnd.jupyter.error']").count() == 0

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    saved = nbformat.read(tmp_path / "all.ipynb", 4).cells[1 : 1 + len(WIDGETS)]
    assert all("<img" in cell.outputs[-1]["data"]["text/html"] for cell in saved)  # so a reopened lesson has them
