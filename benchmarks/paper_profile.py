"""Each stage of the `paper` profile, run briefly at its own resolution and width on two cores, and scaled up to the
paper's counts: 11,000 fits, 10,309 of them kept, and 50,000 samples."""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import record

from rgbtdog_lib import StoredSet
from rgbtdog_lib.datasets.gather import sources_of
from rgbtdog_lib.datasets.pgt import write_pgt
from rgbtdog_lib.datasets.sampling import RECIPES
from rgbtdog_lib.datasets.synth import Plan, write_synth
from rgbtdog_lib.fit.batch import fit_all
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.learn.crops import cut_crops
from rgbtdog_lib.learn.head import Head
from rgbtdog_lib.learn.hourglass import Hourglass
from rgbtdog_lib.learn.training import BATCH, descend
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.motion.vae import train_prior
from rgbtdog_lib.store.profiles import PROFILES
from rgbtdog_lib.store.sources import data_folder

full, rows = PROFILES["paper"], {}
FITS, PGT = 11_000, 10_309
MIXED = PGT + full.synth_count
photos = Collection((data_folder() or sys.exit("This benchmark needs DATA")) / "photos")
clips, dogs = authored_clips(), photos.of_split("train")


def timed(name: str, count: int, whole: int, function: partial) -> object:
    start = time.perf_counter()
    result = function()
    took = time.perf_counter() - start
    rows[name] = {"run": count, "seconds": took, "in full": whole, "projected hours": took / count * whole / 3600}
    return result


with TemporaryDirectory() as folder:
    out = Path(folder)
    timed("prior, steps", 200, full.prior_steps, partial(train_prior, clips, 200))
    fit_all(dogs[12:16], out=out / "warm")  # starts the workers
    fits = timed("fitting, dogs", 12, FITS, partial(fit_all, dogs[:12], out=out / "fits"))
    pgt = StoredSet(timed("PGT, dogs", 12, PGT, partial(write_pgt, fits, out=out / "pgt")))
    plan, sources = Plan(2000, ingredients=RECIPES[full.recipe]), sources_of(clips, (), photos.backgrounds())
    timed("Synth, samples", plan.count, full.synth_count, partial(write_synth, plan, sources, out=out / "synth"))
    # The hourglass sees five epochs of PGT, Synth and Mixed, once for each task.
    hourglass = Hourglass(full.features, full.input_size, ("parts",))
    for network, brief, steps in ((hourglass, 12, 2 * 5 * 2 * MIXED // BATCH), (Head(), 20, 3 * full.head_steps)):
        name = network.config["kind"]
        cutting = partial(cut_crops, pgt, network.size, network.prepared, out=out / name)
        crops = timed(f"{name}, crops", 10 * len(pgt), MIXED, cutting)
        timed(f"{name}, steps", brief, steps, partial(descend, network, [crops], [1], brief, 0, out / f"{name}.npz"))
record("paper", __doc__, rows | {"all": {"projected hours": sum(row["projected hours"] for row in rows.values())}})
