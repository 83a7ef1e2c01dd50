"""Each stage of the `paper` profile, run briefly at its own resolution and width on two cores, and scaled up to the
paper's counts: 11,000 fits, 10,309 of them kept, and 50,000 samples."""

from tempfile import TemporaryDirectory

from timing import record, seconds

from rgbtdog_lib import stages
from rgbtdog_lib.store.profiles import PROFILES
from rgbtdog_lib.store.runs import Run

full, rows = PROFILES["paper"], {}
FITS, PGT = 11_000, 10_309
MIXED = PGT + full.synth_count


def timed(name: str, took: float, count: int, whole: int) -> None:
    rows[name] = {"run": count, "seconds": took, "in full": whole, "projected hours": took / count * whole / 3600}


with TemporaryDirectory() as out:
    run = Run.start("paper", out=out, frame_stride=8, prior_steps=200, max_dogs=12, synth_count=2000, head_steps=20)
    stages.clips(run)
    timed("prior, steps", seconds(lambda: stages.trained_prior(run), 1, False), 200, full.prior_steps)
    stages.fits(run, "val")  # starts the workers
    timed("fitting and PGT, dogs", seconds(lambda: stages.pgt(run), 1, False), 12, FITS)
    stages.sources(run)
    timed("Synth, samples", seconds(lambda: stages.synth(run), 1, False), 2000, full.synth_count)
    # The hourglass sees five epochs of PGT, Synth and Mixed, once for each task.
    for kind, steps in (("hourglass", 2 * 5 * 2 * MIXED // 10), ("head", 3 * full.head_steps)):
        took = seconds(lambda kind=kind: stages.crops(run, "pgt", kind), 1, False)
        timed(f"{kind}, crops", took, len(stages.crops(run, "pgt", kind)), MIXED)
        ends = [network.notes["history"][-1] for network in stages.networks(run, kind, "PGT")]
        timed(f"{kind}, steps", sum(end["seconds"] for end in ends), sum(end["step"] for end in ends), steps)
record("paper", __doc__, rows | {"all": {"projected hours": sum(row["projected hours"] for row in rows.values())}})
