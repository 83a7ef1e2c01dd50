"""The paper's claims, each put to our own numbers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from rgbtdog_lib import stages
from rgbtdog_lib.labels.metrics import class_iou, interval, mean
from rgbtdog_lib.report.plots import Table
from rgbtdog_lib.report.tables import mean_iou, save_table
from rgbtdog_lib.store.runs import Run

LIMB_JOINTS = np.r_[3:15, 25:43]
LIMB_PARTS, OTHER_PARTS = np.r_[2:19], np.r_[1, 19:24]


def _verdict(rows: np.ndarray, margin: Callable[[np.ndarray], float]) -> dict[str, float | str]:
    low, high = interval(rows, margin)
    verdict = "holds" if low > 0 else "fails" if high < 0 else "undecided"
    return {"margin": float(margin(rows)), "95% interval": f"{low:.1f} to {high:.1f}", "verdict": verdict}


def claims(run: Run) -> Table:
    """A claim holds if the whole interval of its margin, from resampling the same dogs, is above zero."""
    rows: dict[str, dict] = {}
    for kind in stages.kinds(run):
        scores = {name: stages.scores(run, kind, name) for name in stages.SETS}
        found, mixed = {}, scores["Mixed"]
        for a, b in (("Mixed", "PGT"), ("PGT", "Synth")):
            found[f"{a} beats {b}, PCK"] = _verdict(
                100.0 * scores[a]["joint hits"] - 100.0 * scores[b]["joint hits"], mean
            )
            pairs = np.stack([scores[a]["overlaps"], scores[b]["overlaps"]], 1)
            found[f"{a} beats {b}, part IoU"] = _verdict(pairs, lambda p: mean_iou(p[:, 0]) - mean_iou(p[:, 1]))
        found["limbs and tail are hardest, PCK"] = _verdict(
            100.0 * mixed["joint hits"], lambda h: np.delete(h, LIMB_JOINTS, 1).mean() - h[:, LIMB_JOINTS].mean()
        )
        found["limbs and tail are hardest, part IoU"] = _verdict(
            mixed["overlaps"], lambda o: mean(class_iou(o)[OTHER_PARTS]) - mean(class_iou(o)[LIMB_PARTS])
        )
        found["it is right on over half of the unknown pixels"] = _verdict(mixed["unknown"] - 50, mean)
        others = np.concatenate([value for key, value in mixed.items() if key.startswith("species")])
        found["other species keep over half of the dogs' PCK"] = _verdict(others - mean(mixed["Avg"]) / 2, mean)
        rows |= {f"{'our head' if kind == 'head' else kind}: {claim}": row for claim, row in found.items()}
    text = "Margins are in percentage points; intervals resample the test animals, not the training seed."
    text += " Unknown pixels are judged as dog or background against the masks."
    return save_table(run, "claims", "07_results", (pd.DataFrame(rows).T, text, len(mixed["Avg"])))
