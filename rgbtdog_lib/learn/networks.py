"""The networks by name, and their files."""

from __future__ import annotations

from pathlib import Path

from rgbtdog_lib.body.template import Body
from rgbtdog_lib.learn.base import DEVICE, Network
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.store.errors import one_of, reading
from rgbtdog_lib.store.files import ASSETS, check_same, load_arrays

NETWORKS: dict[str, type[Network]] = {"head": Head, "hourglass": Hourglass}


def network_named(name: str) -> type[Network]:
    """One of NETWORKS."""
    one_of("network", name, NETWORKS)
    return NETWORKS[name]


def load_network(path: Path | str = "head") -> Network:
    """A network file, or one of the two shipped: `head`, or `hourglass`, which needs no download."""
    path = ASSETS / f"network_{path}.npz" if str(path) in NETWORKS else Path(path)
    arrays, notes = load_arrays(path, "network")
    with reading(path, "an RGBT-Dog network file"):
        check_same(path, "model", notes["model"], Body.load().hash)
        arguments = dict(notes["config"])
        network = network_named(arguments.pop("kind"))(**arguments)
        network.take(arrays)
    network.notes = notes
    network.calibration = notes.get("calibration", network.calibration)
    return network.to(DEVICE).eval()
