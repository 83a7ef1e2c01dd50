"""The page of fits in an output folder."""

from __future__ import annotations

import base64
from html import escape
from pathlib import Path

from rgbtdog_lib.fit.batch import fit_of, tally
from rgbtdog_lib.labels.records import Record, read_coco
from rgbtdog_lib.report.pictures import evenly, fit_panels, tiled
from rgbtdog_lib.store.files import write_text
from rgbtdog_lib.store.images import jpeg, read_photo

WORST, OTHERS = 50, 100  # fits that are shown in pictures: the page stays a few MB
USUAL_IOU = 85  # ranks a fit that has no mask among those that have
_STYLE = """body{font:16px system-ui;margin:1rem auto;padding:0 1rem;max-width:80rem}figure{margin:0}
main{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,32rem),1fr));gap:1.2rem}
img{width:100%}figcaption,li{overflow-wrap:anywhere}b{color:#b03000}"""
_KEY = """Each shows the labels, with the mask's edge in white; the fit, with each missed label ringed in red and
joined to where it went; and the fit from the side. <em>PCK</em> is the percentage of the labelled keypoints that it
lands on, within 0.15 of the root of the dog's area. <em>IoU</em> is the percentage of the pixels in the fit or
the mask that are in both. A fit is rejected below a PCK of 80 or an IoU of 55, or if no dog could look like that."""


def _listed(title: str, records: list[Record]) -> str:
    items = [f"<li>{r['id']}: {escape(r['image']['file_name'])}. {escape(r['reason'])}</li>" for r in records]
    return f"<h2>{title}</h2><ul>{''.join(items)}</ul>" if items else ""


def _card(record: Record) -> str:
    name = escape(record["image"]["file_name"])
    panels = tiled(fit_panels(fit_of(record), read_photo(record["photo"]), size=208))
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg(panels, quality=80)).decode()}"
    scores = f"PCK {record['pck']:.0f}" + ("" if record["iou"] is None else f", IoU {record['iou']:.0f}")
    verdict = "" if record["accepted"] else f" <b>Rejected: {escape(record['reason'])}</b>"
    return (
        f'<figure><img alt="Labels, fit and side view of {name}" src="{source}">'
        f"<figcaption>{record['id']}: {name}. {scores}.{verdict}</figcaption></figure>"
    )


def _quality(record: Record) -> tuple[bool, float]:
    return record["accepted"], record["pck"] + (USUAL_IOU if record["iou"] is None else record["iou"])


def write_fit_page(folder: Path, images: Path | None = None) -> list[Record]:
    """`folder`/report.html, worst fits first. Returns the annotations. `images` is where the photos are."""
    records = read_coco(folder, images)["annotations"]
    fitted = sorted((record for record in records if "parameters" in record), key=_quality)
    shown = fitted[:WORST] + evenly(fitted[WORST:], OTHERS)
    rejected = [record for record in fitted if not record["accepted"]]
    failed = [record for record in records if "parameters" not in record]
    counts = "; ".join(f"{escape(reason)}: {count}" for reason, count in tally(records).most_common())
    write_text(
        folder / "report.html",
        f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>RGBT-Dog fits</title><style>{_STYLE}</style><h1>{len(records)} dogs</h1><p>{counts}.</p>"
        f"<p>{len(shown)} of {len(fitted)} fits: the worst {WORST} first, and then an even sample. {_KEY}</p>"
        f"<main>{''.join(map(_card, shown))}</main>"
        f"{_listed('Every rejected fit', rejected)}{_listed('Not fitted', failed)}",
    )
    return records
