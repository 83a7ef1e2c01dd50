import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from conftest import files_in, stanford_entries

from rgbtdog_lib import InputError
from rgbtdog_lib.labels.collection import Collection, splits
from rgbtdog_lib.store.sources import FULL_SETS, Source, fetch, missing


@pytest.fixture
def site():
    """Serves on loopback what `offer` is given. Paths in `cut` stop halfway."""
    files, asked, cut = {}, [], set()

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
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
        yield SimpleNamespace(offer=offer, asked=asked, cut=cut)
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
    with pytest.raises(InputError, match="set/b: the download"):
        fetch(tmp_path, wanted)
    site.cut.clear()
    fetch(tmp_path, wanted)
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(tmp_path, [site.offer("c", "/c", b"miaow")._replace(sha256="0" * 64)])
    with pytest.raises(InputError, match="leaves the data folder"):
        fetch(tmp_path, [site.offer("../d", "/d", b"woof")])
    assert site.asked == ["/a", "/b", "/b", "/c"] and list(files_in(tmp_path).values()) == [b"woof" * 99] * 2


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_an_archive_is_unpacked_unless_its_paths_leave_the_folder(site, tmp_path, suffix):
    data = tmp_path / "data"
    for name in ("../../../escaped.txt", str(tmp_path / "escaped.txt")):
        with pytest.raises(InputError, match="leaves the folder"):
            fetch(data, [site.offer("set", f"/a{suffix}", packed(suffix, {"fine.txt": b"1", name: b"2"}))])
        assert [path.name for path in tmp_path.rglob("*")] == ["data", f"set{suffix}"]
    fetch(data, [site.offer("set", f"/a{suffix}", packed(suffix, {"in/fine.txt": b"1"}))])
    assert list(files_in(tmp_path).values()) == [(data / "set/in/fine.txt").read_bytes()] == [b"1"]


def test_the_full_set_adds_training_dogs_but_none_of_the_split(site, dogs, stand_ins, tmp_path):
    held_out = next(name for name, side in splits().items() if name.startswith("stanford") and side == "test")
    entries = stanford_entries([dogs[0], dogs[1].but(file_name=held_out.split("sample_imgs/")[1])])
    photo = {f"Images/{dogs[0].file_name}": (stand_ins.photos / dogs[0].file_name).read_bytes()}
    part, photos = next(iter(FULL_SETS)), Collection(tmp_path / "photos")
    labels, archive = missing(tmp_path, part)
    assert photos.more_stanford() == []
    fetch(tmp_path, [site.offer(labels.file, "/a.json", json.dumps(entries).encode())._replace(sha256="")])
    fetch(tmp_path, [site.offer(archive.file, "/images.tar", packed(".tar", photo))])
    (added,) = photos.more_stanford()
    assert not missing(tmp_path, part) and (photos.photos / added.file_name).exists()
    assert photos.split_of(added.file_name) == "train"
