"""What to look at in an output folder: a page of fits, overlays of predictions, training curves."""

from __future__ import annotations

import base64
import io
from html import escape
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from rgbtdog_lib.fit.batch import fit_of, tally
from rgbtdog_lib.labels.writers import Record, read_coco
from rgbtdog_lib.report.pictures import fit_panels, tiled, with_keypoints, with_parts
from rgbtdog_lib.store.files import write_text
from rgbtdog_lib.store.images import read_ids, read_photo, write_image

SHOWN, LISTED = 150, 2000
_STYLE = """body{font:16px system-ui;margin:1rem auto;padding:0 1rem;max-width:80rem}figure{margin:0}
main{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,32rem),1fr));gap:1.2rem}
img{width:100%}figcaption,li{overflow-wrap:anywhere}b{color:#b03000}"""


def _card(record: Record, images: Path) -> str:
    name, buffer = record["image"]["file_name"], io.BytesIO()
    Image.fromarray(tiled(fit_panels(fit_of(record), read_photo(images / name), 208))).save(buffer, "JPEG", quality=80)
    scores = f"PCK {record['pck']:.0f}" + ("" if record["iou"] is None else f", IoU {record['iou']:.0f}")
    verdict = "" if record["accepted"] else f" <b>Rejected: {escape(record['reason'])}</b>"
    return (
        f'<figure><img alt="Labels, fit and side view of {escape(name)}" src="data:image/jpeg;base64,'
        f'{base64.b64encode(buffer.getvalue()).decode()}"><figcaption>{record["id"]}: {escape(name)}. '
        f"{scores}.{verdict}</figcaption></figure>"
    )


def write_fit_page(folder: Path) -> list[Record]:
    """`folder`/report.html, worst fits first. Returns the annotations."""
    content = read_coco(folder)
    records = content["annotations"]
    fitted = sorted(
        (r for r in records if "parameters" in r), key=lambda r: (r["accepted"], r["pck"] + (r["iou"] or 85))
    )
    shown = fitted
    if len(fitted) > SHOWN:  # the worst third of them, and an even sample of the rest
        shown = fitted[: SHOWN // 3] + [
            fitted[i] for i in np.linspace(SHOWN // 3, len(fitted) - 1, SHOWN - SHOWN // 3).astype(int)
        ]
    failed = [f"<li>{r['id']}: {escape(r['reason'])}</li>" for r in records if "parameters" not in r]
    counts = "; ".join(f"{escape(reason)}: {count}" for reason, count in tally(records).most_common())
    write_text(
        folder / "report.html",
        f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>RGBT-Dog fits</title><style>{_STYLE}</style><h1>{len(records)} dogs</h1><p>{counts}.</p>"
        f"<p>{len(shown)} of {len(fitted)} fits, worst first: the labels, the fit, and the fit from the side.</p>"
        f"<main>{''.join(_card(record, Path(content['info']['images'])) for record in shown)}</main>"
        + (f"<h2>Not fitted</h2><ul>{''.join(failed[:LISTED])}</ul>" if failed else ""),
    )
    return records


def write_overlays(folder: Path) -> list[Record]:
    """`folder`/overlays: each photo, at most 1,000 pixels long, with its predictions. Returns the annotations."""
    content = read_coco(folder)
    for number, records in groupby(content["annotations"], lambda record: record["image_id"]):
        dogs = list(records)
        photo = Image.fromarray(read_photo(Path(content["info"]["images"]) / dogs[0]["image"]["file_name"]))
        photo.thumbnail((1000, 1000))
        picture = np.array(photo)
        for dog in dogs:
            parts = Image.fromarray(read_ids(folder / dog["parts_file"])).resize(photo.size, Image.Resampling.NEAREST)
            points = np.reshape(dog["keypoints"], (43, 3))
            xy = points[:, :2] * photo.width / dog["image"]["width"]
            picture = with_keypoints(with_parts(picture, np.array(parts), 0.45), xy, points[:, 2] == 2)
        write_image(folder / "overlays" / f"{number:06d}.jpg", picture)
    return content["annotations"]
