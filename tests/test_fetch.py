import hashlib
import io
import json
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from conftest import files_in, in_process, stanford_entries

from rgbtdog_lib.labels.breed_photos import crop_splits
from rgbtdog_lib.labels.collection import Collection, splits
from rgbtdog_lib.store import downloads, pretrained, sources
from rgbtdog_lib.store.downloads import fetch
from rgbtdog_lib.store.sources import FULL_SETS, Source, missing


@pytest.fixture
def site():
    """Serves on loopback what `offer` is given. Paths in `cut` stop halfway; those in `busy` say 429 once."""
    files, asked, cut, busy = {}, [], set(), set()

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path in busy or self.path not in files:
                self.send_response(429 if self.path in busy else 404)
                self.send_header("Retry-After", "1")
                self.send_header("Content-Length", "0")
                self.end_headers()
                busy.discard(self.path)
                return
            content = files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if self.path in cut else content)

    def offer(file, path, content):
        files[path] = content
        return Source(file, f"http://127.0.0.1:{server.server_port}{path}", hashlib.sha256(content).hexdigest())

    with HTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(
            offer=offer, asked=asked, cut=cut, busy=busy, files=files, root=f"http://127.0.0.1:{server.server_port}"
        )
        server.shutdown()


def packed(suffix, members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") if suffix == ".zip" else tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            if suffix == ".zip":
                archive.writestr(name, content)
            else:
                (info := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def test_a_cut_download_resumes_and_a_wrong_one_is_discarded(site, tmp_path):
    wanted = [site.offer(f"set/{name}", f"/{name}", b"woof" * 99) for name in "ab"]
    site.cut.add("/b")
    (failure,) = fetch(tmp_path, wanted)
    assert failure.startswith("set/b: the download failed")
    site.cut.clear()
    assert fetch(tmp_path, wanted) == []
    assert "wrong checksum" in fetch(tmp_path, [site.offer("c", "/c", b"miaow")._replace(sha256="0" * 64)])[0]
    assert "leaves the folder" in fetch(tmp_path, [site.offer("../d", "/d", b"woof")])[0]
    assert site.asked == ["/a", "/b", "/b", "/c"] and list(files_in(tmp_path).values()) == [b"woof" * 99] * 2


def test_the_command_waits_as_told_goes_past_a_dead_file_and_lists_it(site, tmp_path, monkeypatch):
    wanted = [site.offer(f"mocap/mann/{name}", f"/{name}", b"woof") for name in "abc"]
    monkeypatch.setattr(sources, "sources", lambda part: wanted)
    site.busy.add("/a")
    del site.files["/b"]
    start = time.monotonic()
    said = in_process("data", "fetch", "--data", tmp_path, "--only", "mocap/mann", ok=False)
    assert time.monotonic() - start >= 1 and f"mocap/mann/b: status 404: {site.root}/b" in said
    (tmp_path / "plain").touch()
    assert {(tmp_path / f"mocap/mann/{name}").stat().st_mode for name in "ac"} == {(tmp_path / "plain").stat().st_mode}


def test_many_files_of_one_commit_take_one_request(site, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "SINGLE_FILES", f"{site.root}/raw")
    monkeypatch.setattr(downloads, "WHOLE_COMMITS", f"{site.root}/whole")
    members = {f"dogs/{number}.jpg": b"woof %d" % number for number in range(30)}
    wanted = [site.offer(f"set/{name}", f"/raw/me/dogs/abc/{name}", content) for name, content in members.items()]
    archive = packed(".tar", {f"dogs-abc/{name}": content for name, content in list(members.items())[1:]})
    site.offer("", "/whole/me/dogs/tar.gz/abc", archive)
    assert fetch(tmp_path, wanted) == [] and files_in(tmp_path / "set") == members
    assert site.asked == ["/whole/me/dogs/tar.gz/abc", "/raw/me/dogs/abc/dogs/0.jpg"]


def test_every_model_is_fetched_and_a_dropped_one_is_named(tmp_path, monkeypatch):
    timm, transformers = pytest.importorskip("timm"), pytest.importorskip("transformers")

    def dropped(*words, **options):
        raise ConnectionResetError

    monkeypatch.setattr(timm, "create_model", dropped)
    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", dropped)
    said = in_process("data", "fetch", "--data", tmp_path, "--only", "models", ok=False)
    assert "vgg16" in said and all(f"{name}: the download failed" in said for name in pretrained.MODELS)


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_an_archive_is_unpacked_unless_its_paths_leave_the_folder(site, tmp_path, suffix):
    data = tmp_path / "data"
    for name in ("../../../escaped.txt", str(tmp_path / "escaped.txt")):
        (failure,) = fetch(data, [site.offer("set", f"/a{suffix}", packed(suffix, {"fine.txt": b"1", name: b"2"}))])
        assert "leaves the folder" in failure and [path.name for path in tmp_path.rglob("*")] == ["data"]
    fetch(data, [site.offer("set", f"/a{suffix}", packed(suffix, {"in/fine.txt": b"1"}))])
    assert list(files_in(tmp_path).values()) == [(data / "set/in/fine.txt").read_bytes()] == [b"1"]


def test_the_full_set_adds_training_dogs_but_none_of_the_split(site, dogs, stand_ins, tmp_path):
    held_out = next(name for name, side in splits().items() if name.startswith("stanford") and side == "test")
    scored = [held_out.split("sample_imgs/")[1], "a/n02093256_11836.jpg"]  # the second is of the Dog-Pose sample
    scored.append("a/{}.jpg".format(next(name for name, side in crop_splits().items() if side == "test")))
    entries = stanford_entries([dogs[0], *(dogs[1].but(file_name=name) for name in scored)])
    photo = {f"Images/{dogs[0].file_name}": (stand_ins.folder / dogs[0].file_name).read_bytes()}
    part, photos = next(iter(FULL_SETS)), Collection(tmp_path / "photos")
    labels, archive = missing(tmp_path, part)
    assert photos.more_stanford() == []
    fetch(tmp_path, [site.offer(labels.file, "/a.json", json.dumps(entries).encode())._replace(sha256="")])
    fetch(tmp_path, [site.offer(archive.file, "/images.tar", packed(".tar", photo))])
    (added,) = photos.more_stanford()
    assert not missing(tmp_path, part) and (photos.folder / added.file_name).exists()
    assert photos.split_of(added.file_name) == "train"


def test_stanford_dogs_comes_in_four_requests_and_is_cut_into_crops(site, dogs, tmp_path, monkeypatch):
    name, group = next(name for name, side in crop_splits().items() if side == "train"), "n02085620-Shih-Tzu"
    photos = {f"Images/{group}/{stem}.jpg": dogs[0].photo.read_bytes() for stem in (name, "n0_unused")}
    box = "<xmin>20</xmin><ymin>30</ymin><xmax>220</xmax><ymax>130</ymax>"
    boxes = {f"Annotation/{group}/{name}": f"<annotation><object><bndbox>{box}</bndbox></object></annotation>".encode()}
    contents = [packed(".tar", photos), packed(".tar", boxes), json.dumps({f"{name}.jpg": "Sentado"}).encode(), b"{}"]
    real = sources.sources(sources.STANFORD_DOGS)
    wanted = [site.offer(each.file, f"/{each.address.split('/')[-1]}", data) for each, data in zip(real, contents)]
    monkeypatch.setattr(sources, "sources", lambda part: wanted)
    for _ in range(2):
        in_process("data", "fetch", "--data", tmp_path, "--only", sources.STANFORD_DOGS)
    (crop,) = Collection(tmp_path / "photos").unlabelled()
    assert len(site.asked) == len(real) == 4 and (crop.breed, crop.posture, crop.aspect) == ("shih_tzu", "sit", 2)
    assert crop.picture().mean((0, 1)) == pytest.approx(dogs[0].picture()[30:130, 20:220].mean((0, 1)), abs=2)
