"""Videos in and out, one frame at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgbtdog_lib.store.errors import MAX_PIXELS, MAX_VIDEO_FRAMES, InputError, reading
from rgbtdog_lib.store.files import atomic
from rgbtdog_lib.store.images import Picture

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv"}
# FFmpeg goes by a file's content, and would follow a playlist to other files and hosts.
_PLAIN_FILES = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf", "protocol_whitelist": "file"}
TICK = Fraction(1, 90_000)  # seconds: MPEG's clock
MISSING_SECONDS = 1.0  # by which a whole file's frames may fall short of its stated length, which counts its sound


class Frame(NamedTuple):
    """One picture of a video, upright."""

    number: int  # from 0
    time: float  # seconds from the first
    picture: Picture


def is_video(path: Path) -> bool:
    """Whether its suffix is that of a video that we read."""
    return path.suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Its first video stream. Whatever goes wrong in the block is blamed on the file."""
    import av

    with reading(path, "a readable video"), av.open(str(Path(path).resolve()), options=_PLAIN_FILES) as file:
        if not file.streams.video:
            raise InputError(f"{path}: holds no video")
        stream = file.streams.video[0]
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise InputError(f"{path}: its frames are past the limit of {MAX_PIXELS:,} pixels")
        stream.codec_context.options = {"err_detect": "explode"}  # else damage is painted over
        yield stream


def count_frames(path: Path) -> int:
    """Without decoding them. A file that is too long, or has been cut short, is refused."""
    with _opened(path) as stream:
        count, end = 0, 0.0
        for packet in stream.container.demux():
            if packet.is_corrupt:
                raise InputError(f"{path}: damaged, or cut short, after {count} frames")
            count += packet.stream is stream and packet.size > 0
            end = max(end, ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
            if max(count, stream.frames) > MAX_VIDEO_FRAMES:
                raise InputError(f"{path}: longer than the limit of {MAX_VIDEO_FRAMES:,} frames; cut it into pieces")
        stated = (stream.container.duration or 0) / 1e6
    if not count or end < stated - MISSING_SECONDS:
        raise InputError(f"{path}: damaged: it ends after {float(end):.1f} of its {stated:.1f} seconds")
    return count


def _upright(frame: Any, stream: Any) -> Picture:
    """With square pixels, and turned as a player would: phones store every frame on its side."""
    height = stream.codec_context.height
    width = round(stream.codec_context.width * (stream.sample_aspect_ratio or 1))
    stored = frame.to_ndarray(format="rgb24", width=width, height=height)
    return np.ascontiguousarray(np.rot90(stored, round(frame.rotation / 90)))


def read_frames(path: Path, numbers: Iterable[int] | None = None) -> Iterator[Frame]:
    """Every frame, or those of these rising `numbers`. Times are the file's own, however uneven."""
    wanted = iter(range(MAX_VIDEO_FRAMES) if numbers is None else numbers)
    following = next(wanted, None)
    with _opened(path) as stream:
        usual = 1 / float(stream.guessed_rate or 30)
        start, time = None, -usual
        for number, frame in enumerate(stream.container.decode(stream)):
            if following is None:
                return
            start = (frame.time or 0.0) if start is None else start
            stated = (frame.time or 0.0) - start
            time = stated if stated > time else time + usual  # AVI files may state none, or repeat one
            if number == following:
                yield Frame(number, round(time, 6), _upright(frame, stream))
                following = next(wanted, None)


def write_video(path: Path, frames: Iterable[Frame]) -> None:
    """An H.264 file that any browser plays, with each frame at its own time."""
    import av

    with atomic(path) as temporary, av.open(str(temporary.resolve()), "w", options={"movflags": "faststart"}) as file:
        stream: Any = file.add_stream("libx264", options={"preset": "veryfast"})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", TICK
        for frame in frames:
            height, width = (side // 2 * 2 for side in frame.picture.shape[:2])  # H.264 needs even sides
            if not codec.is_open:
                codec.height, codec.width = height, width
            encoded = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.picture[:height, :width]), "rgb24")
            encoded.pts, encoded.time_base = round(frame.time / TICK), TICK
            file.mux(stream.encode(encoded))
        file.mux(stream.encode())
