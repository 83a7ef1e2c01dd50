"""The paper's four tables, with its numbers beside ours, and the tables that go beyond them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rgbtdog_lib import stages
from rgbtdog_lib.body.skeleton import JOINTS
from rgbtdog_lib.fit import scores as fit_scores
from rgbtdog_lib.labels.collection import COARSE
from rgbtdog_lib.labels.metrics import (
    CLASSES,
    JOINT_GROUPS,
    LANDMARK_GROUPS,
    PART_GROUPS,
    class_iou,
    interval,
    mean,
    pck,
)
from rgbtdog_lib.motion.clip import MOTIONS
from rgbtdog_lib.motion.evidence import evaluate
from rgbtdog_lib.motion.variety import PoseBank, held_out
from rgbtdog_lib.report import paper
from rgbtdog_lib.report.plots import Table
from rgbtdog_lib.store.files import fingerprint, write_text
from rgbtdog_lib.store.runs import Run

Made = tuple[pd.DataFrame, str, int]  # the numbers, what they are, and how many samples made them
_NOT_THEIRS = "Our test dogs are not the paper's, so its numbers are context, not a like-for-like comparison."


def span(rows: np.ndarray, statistic: Callable = mean) -> str:
    return "{:.1f} to {:.1f}".format(*interval(rows, statistic))


def mean_iou(overlaps: np.ndarray) -> float:
    return mean(class_iou(overlaps))


def trained(run: Run) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Each network of the run, by name, with its scores."""
    for kind in stages.kinds(run):
        for name in stages.SETS:
            yield f"{'our head' if kind == 'head' else kind}, {name}", stages.scores(run, kind, name)
    if run.profile.teaching:
        yield "shipped hourglass, Mixed", stages.scores(run, "shipped", "Mixed")


def _training(run: Run) -> str:
    p = run.profile
    length = f"{p.steps:,} steps of 10" if p.steps else "five epochs"
    text = f"The hourglass has {p.features} features at {p.input_size} pixels, trained {length} on each set"
    text += f" ({'one network for both tasks' if p.one_network else 'a network for each task'};"
    text += f" Synth is {p.synth_count:,} `{p.recipe}` samples)."
    text += (
        f" Our head is on a frozen DINOv2-small, {p.head_steps:,} steps."
        if p.head_steps
        else " Our DINOv2 head is left out: it needs a download."
    )
    return text + " The shipped hourglass was trained at the laptop profile, not by this run." * p.teaching


def _frames(run: Run) -> Made:
    clips = stages.clips(run)
    motions = {
        source: np.concatenate([c.motions for c in clips if c.source == source])
        for source in dict.fromkeys(c.source for c in clips)
    }
    ours = pd.DataFrame({f"ours: {s}": np.bincount(m, minlength=len(MOTIONS)) for s, m in motions.items()}, MOTIONS).T
    theirs = paper.TABLE_1.rename(index="paper: {}".format)
    table = pd.concat([ours, ours.sum().to_frame("ours: all").T, theirs, theirs.sum().to_frame("paper: all").T])
    table["all"] = table.sum(axis=1)
    stride = f" One frame in {run.profile.frame_stride} is used." * bool(run.data and run.profile.frame_stride > 1)
    return (
        table.astype("Int64"),
        f"Frames by dog and motion. Our motions are model-labelled, from heights and speed.{stride}",
        int(ours.sum().sum()),
    )


def _joints(run: Run) -> Made:
    columns = {}
    for name, scores in trained(run):
        hits = 100.0 * scores["joint hits"]
        columns[name] = {group: hits[:, joints].mean() for group, joints in JOINT_GROUPS.items()}
        columns[name] |= {
            "Average, 95% interval": span(hits),
            "Average, joints in the crop": hits[scores["joint in crop"]].mean(),
        }
    table = pd.concat([pd.DataFrame(columns), paper.TABLE_2.add_prefix("paper: ")], axis=1)
    text = (
        f"PCK against our own fits (model-labelled) on {len(hits)} PGT test dogs; a joint outside the crop is a miss."
    )
    return table, f"{text} {_training(run)} {_NOT_THEIRS}", len(hits)


def _parts(run: Run) -> Made:
    columns = {}
    for name, scores in trained(run):
        overlaps = scores["overlaps"]
        columns[name] = {group: mean(class_iou(overlaps)[classes]) for group, classes in PART_GROUPS.items()}
        columns[name]["Mean, 95% interval"] = span(overlaps, mean_iou)
    table = pd.concat([pd.DataFrame(columns), paper.TABLE_3.add_prefix("paper: ")], axis=1)
    text = f"Part IoU against our own fits (model-labelled) on {len(overlaps)} PGT test dogs, without unknown pixels."
    return table, f"{text} {_training(run)} {_NOT_THEIRS}", len(overlaps)


def _landmarks(run: Run) -> Made:
    dogs, (fitted, hidden, _, accepted) = stages.dogs(run, "test"), zip(*stages.fit_scores(run))
    rows = {
        f"our fit, {name}": {g: pck(hits, dogs, g) for g in LANDMARK_GROUPS}
        for name, hits in (("fitted keypoints", fitted), ("hidden keypoints", hidden))
    }
    rows |= {name: scores for name, scores in trained(run) if name.endswith("Mixed")}
    ours = pd.DataFrame(
        {
            name: {g: mean(row[g]) for g in LANDMARK_GROUPS} | {"Avg, 95% interval": span(row["Avg"])}
            for name, row in rows.items()
        }
    ).T
    text = f"PCK@0.15 against {'people' if run.data else 'the renderer'}'s keypoints on {len(dogs)} test dogs,"
    text += f" rejected fits ({accepted.count(False)}) included."
    text += " Hidden keypoints were kept from the fit, a quarter at a time."
    text += " BARC's average is as printed; it cannot follow from its own row."
    return (
        pd.concat([ours, paper.TABLE_4.rename(index="paper: {}".format)]),
        f"{text} {_training(run)} {_NOT_THEIRS}",
        len(dogs),
    )


def _per_joint(run: Run) -> Made:
    hits = {name: scores["joint hits"] for name, scores in trained(run)}
    return (
        pd.DataFrame({k: 100 * v.mean(0) for k, v in hits.items()}, JOINTS),
        "Table 2 for each joint.",
        len(next(iter(hits.values()))),
    )


def _per_part(run: Run) -> Made:
    overlaps = {name: scores["overlaps"] for name, scores in trained(run)}
    return (
        pd.DataFrame({k: class_iou(v) for k, v in overlaps.items()}, CLASSES),
        "Table 3 for each part.",
        len(next(iter(overlaps.values()))),
    )


def _independent(run: Run) -> Made:
    columns = {}
    for name, scores in trained(run):
        masks = scores["IoU"][~np.isnan(scores["IoU"])]
        rows = {
            "PCK@0.15, test dogs": scores["Avg"],
            "silhouette IoU, test dogs": masks,
            "silhouette IoU, Oxford-IIIT pets": scores["pets"],
        }
        rows |= {"silhouette IoU, both": np.append(masks, scores["pets"])} if len(scores["pets"]) else {}
        rows |= {f"PCK@0.15, {key[8:]}": value for key, value in scores.items() if key.startswith("species")}
        columns[name] = {f"{row} ({len(values)})": mean(values) for row, values in rows.items() if len(values)}
        if count := len(scores["pascal"]):
            columns[name] |= {
                f"PASCAL-Part IoU, {part} ({count})": value
                for part, value in zip(COARSE[1:], class_iou(scores["pascal"])[1:])
            }
    who = "people" if run.data else "the renderer"
    return (
        pd.DataFrame(columns),
        f"Networks against what {who} labelled, given each animal's box. Counts are in brackets.",
        len(scores["Avg"]),
    )


def _prior(run: Run) -> Made:
    test = held_out(stages.clips(run))[1]
    priors = {f"this run's, {run.profile.prior_steps:,} steps": stages.trained_prior(run)[0]}
    priors |= {"shipped": stages.settings(run).prior} if run.profile.teaching else {}
    table = pd.DataFrame({name: evaluate(prior, test) for name, prior in priors.items()})
    return (
        table,
        f"The pose prior on 1,000 poses from {len(test)} held-out clips, and 1,000 of its own samples.",
        1000,
    )


def _retargeting(run: Run) -> Made:
    report = stages.retargeting_report(run)
    return (pd.DataFrame(report, [clip.name for clip in stages.clips(run)]), "Retargeting, clip by clip.", len(report))


def _bank(run: Run) -> PoseBank:
    return PoseBank.of(held_out(stages.clips(run))[1])


def _fits(run: Run) -> Made:
    scored = list(zip(stages.dogs(run, "test"), stages.fit_scores(run)))
    masked = [(dog, score) for dog, score in scored if dog.mask is not None]
    groups = {"with masks": masked} | {
        f"with masks, {name}": [p for p in masked if p[0].layout.name == name]
        for name in ("stanford-extra", "animal-pose")
    }
    groups["without masks"] = [(dog, score) for dog, score in scored if dog.mask is None]
    rows = {
        name: fit_scores.summary(*zip(*group))
        for name, group in groups.items()
        if group and (run.data or name == "with masks")
    }
    errors = fit_scores.joint_errors(_bank(run), stages.settings(run), range(run.profile.rendered_dogs))
    rows["rendered, in held-out poses"] = {
        "dogs": len(errors),
        "3D error, cm": errors.mean(),
        "median, cm": np.median(errors),
    }
    return (
        pd.DataFrame(rows).T.astype({"dogs": int}),
        "The fast solver on test dogs, rejected fits included.",
        len(scored),
    )


def _ablation(run: Run) -> Made:
    base, bank, count = stages.settings(run), _bank(run), run.profile.ablated_dogs
    dogs = [dog for dog in stages.dogs(run, "test") if dog.mask is not None][:count]
    names = {
        "both": "VAE and Gaussian (default)",
        "vae": "VAE alone",
        "gaussian": "Gaussian alone",
        "none": "no pose prior",
    }
    variants = {name: replace(base, kind=kind) for kind, name in names.items()}
    variants |= {
        f"no {term} term": replace(base, off=(*base.off, term))
        for term in ("silhouette", "shape", "angles", "collision", "ground")
    }
    rows = {
        name: fit_scores.summary(dogs, fit_scores.score_all(dogs, settings))
        | {"3D error, cm": fit_scores.joint_errors(bank, settings, range(count)).mean()}
        for name, settings in variants.items()
    }
    return (
        pd.DataFrame(rows).T.drop(columns="dogs"),
        f"Each prior and each term, on {len(dogs)} test dogs with masks and {count} rendered ones.",
        len(dogs),
    )


TABLES: dict[str, tuple[str, Callable[[Run], Made]]] = {
    "1": ("03_mocap_and_prior", _frames),
    "2": ("07_results", _joints),
    "3": ("07_results", _parts),
    "4": ("07_results", _landmarks),
    "2_joints": ("07_results", _per_joint),
    "3_parts": ("07_results", _per_part),
    "independent": ("07_results", _independent),
    "prior": ("03_mocap_and_prior", _prior),
    "retargeting": ("03_mocap_and_prior", _retargeting),
    "fits": ("04_fitting", _fits),
    "ablation": ("04_fitting", _ablation),
}


def _weights(run: Run) -> dict[str, str]:
    """The hashes of what this run trained, under the names that they would ship as."""
    made = {f"network_{kind}.npz": fingerprint(*stages.network_files(run, kind, "Mixed")) for kind in stages.kinds(run)}
    return made | {"prior_captured.npz": stages.trained_prior(run)[0].hash}


def save_table(run: Run, name: str, notebook: str, made: Made) -> Table:
    frame, text, samples = made
    title = f"Table {name}. " if name.isdigit() else ""
    table = Table(
        frame,
        f"{title}{text} Profile: {run.profile.name}. Data: {run.source}.",
        2 if name in ("prior", "retargeting") else 1,
    )
    made_by = f"{run.profile.name}: {run.source}"
    rows = table.rounded.assign(run=["the paper" if str(row).startswith("paper") else made_by for row in frame.index])
    for suffix, content in ((".csv", rows.to_csv(lineterminator="\n")), (".md", table._repr_markdown_())):
        write_text(path := run.figures / f"table_{name}{suffix}", content)
        run.record(path, notebook, samples, run.source, **({"made": _weights(run)} if name == "4" else {}))
    return table


def table(run: Run, name: int | str) -> Table:
    """Compute one of TABLES, write it as CSV and Markdown into the run's figure folder, and return it."""
    notebook, make = TABLES[str(name)]
    return save_table(run, str(name), notebook, make(run))
