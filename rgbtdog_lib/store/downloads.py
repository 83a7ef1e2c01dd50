"""Fetch the data sets: in few requests, politely, and past any dead address."""

from __future__ import annotations

import hashlib
import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

import requests
import urllib3
from tqdm import tqdm

from rgbtdog_lib.store.errors import InputError
from rgbtdog_lib.store.files import atomic
from rgbtdog_lib.store.sources import Source

# GitHub serves one file of a commit from the first address, and all of its files from the second.
SINGLE_FILES, WHOLE_COMMITS = "https://raw.githubusercontent.com", "https://codeload.github.com"
WORTH_AN_ARCHIVE = 15  # files of one commit
BYTES_A_REQUEST = 5_000_000  # of an archive that we will read to save one request; some repositories are huge
PACKED = (".tar", ".zip")  # sources that are unpacked into a folder
BLOCK = 2**20  # bytes
TIMEOUT = 60  # seconds of silence
STRIKES = 3  # failures in a row, other than missing files, after which a host is left alone
# Waits as long as Retry-After says, or else 0, 2, 4 and 8 seconds.
RETRY = urllib3.Retry(4, connect=1, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False)


def _inside(folder: Path, name: str) -> Path:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{name!r} leaves the folder that it should go into")
    return path


def _save(blocks: Iterable[bytes], path: Path, sha256: str) -> None:
    """The file appears only if it is whole and its checksum, where one is published, is right."""
    digest = hashlib.sha256()
    with atomic(path) as temporary, temporary.open("wb") as file:
        for block in blocks:
            digest.update(block)
            file.write(block)
        if sha256 and digest.hexdigest() != sha256:
            raise InputError("the download has the wrong checksum, and was discarded")


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each plain file. Links and modes are left behind."""
    if archive.suffix == ".zip":
        with ZipFile(archive) as zipped:
            yield from ((entry.filename, zipped.read(entry)) for entry in zipped.infolist() if not entry.is_dir())
    else:
        with tarfile.open(archive) as tar:
            yield from ((entry.name, tar.extractfile(entry).read()) for entry in tar if entry.isfile())  # type: ignore[union-attr]


def _fetch_one(session: requests.Session, source: Source, target: Path) -> None:
    with session.get(source.address, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        suffix = Path(source.address).suffix
        if suffix not in PACKED:
            _save(response.iter_content(BLOCK), target, source.sha256)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            archive, unpacked = Path(scratch, f"archive{suffix}"), Path(scratch, "unpacked")
            blocks = tqdm(response.iter_content(BLOCK), source.file, unit="MB", leave=False, disable=None)
            _save(blocks, archive, source.sha256)
            for name, content in _members(archive):
                _save([content], _inside(unpacked, name), "")
            unpacked.rename(target)


def _fetch_from_commit(session: requests.Session, address: str, wanted: dict[str, Source], data: Path) -> None:
    """Pick files, by their paths in a repository, out of its archive as it streams past."""
    budget = BYTES_A_REQUEST * len(wanted)
    with session.get(address, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        with tarfile.open(fileobj=response.raw, mode="r|*") as tar:
            for entry in tqdm(tar, "reading an archive", unit=" files", leave=False, disable=None):
                source = wanted.pop(entry.name.partition("/")[2], None)  # below the archive's one top folder
                if source and (content := tar.extractfile(entry)):
                    _save(iter(partial(content.read, BLOCK), b""), _inside(data, source.file), source.sha256)
                if not wanted or entry.offset_data + entry.size > budget:
                    break


def _by_commit(wanted: Sequence[Source]) -> dict[str, dict[str, Source]]:
    """The address of each commit's archive, and the files that we want from it by their paths there."""
    commits: dict[str, dict[str, Source]] = defaultdict(dict)
    for source in wanted:
        if match := re.fullmatch(rf"{re.escape(SINGLE_FILES)}/([^/]+/[^/]+)/([^/]+)/(.+)", source.address):
            repository, commit, path = match.groups()
            commits[f"{WHOLE_COMMITS}/{repository}/tar.gz/{commit}"][unquote(path)] = source
    return commits


def fetch(data: Path, wanted: Sequence[Source]) -> list[str]:
    """Download those of the files that are not there yet. Returns a line for each that could not be had."""
    failures = []
    strikes: Counter[str] = Counter()
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=RETRY))
        for address, files in _by_commit([source for source in wanted if not (data / source.file).exists()]).items():
            if len(files) >= WORTH_AN_ARCHIVE:
                # What an archive fails to give is asked for singly below, and reported there.
                with suppress(requests.RequestException, urllib3.exceptions.HTTPError, tarfile.TarError, InputError):
                    _fetch_from_commit(session, address, files, data)

        left = [source for source in wanted if not (data / source.file).exists()]
        for source in tqdm(left, "fetching", leave=False, disable=None):
            host = urlsplit(source.address).netloc
            try:
                if strikes[host] >= STRIKES:
                    raise InputError("not tried, since its host keeps failing")
                _fetch_one(session, source, _inside(data, source.file))
                strikes[host] = 0
                continue
            except requests.HTTPError as error:
                status = getattr(error.response, "status_code", None)
                cause = f"status {status}"
                strikes[host] += status in RETRY.status_forcelist
            except requests.RequestException as error:
                cause = f"the download failed ({type(error).__name__})"
                strikes[host] += 1
            except InputError as error:
                cause = str(error)
            failures.append(f"{source.file}: {cause}: {source.address}")
    return failures
