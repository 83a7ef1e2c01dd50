"""Wall seconds on two cores, with compiled code cached. Commands include starting Python; memory is the peak of the
largest process. A widget's time is one redraw after its first slider moves, to the encoded picture."""

import json
import os
import shutil
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from timing import record, seconds

from rgbtdog_lib import Settings, StoredSet, fit_dog
from rgbtdog_lib.capture.labeller import Labeller
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.labels.breed_photos import write_pictures
from rgbtdog_lib.labels.collection import Collection
from rgbtdog_lib.labels.layouts import STANFORD
from rgbtdog_lib.learn.detector import find_dogs
from rgbtdog_lib.learn.networks import load_network
from rgbtdog_lib.learn.prediction import predict
from rgbtdog_lib.motion.authored import authored_clips
from rgbtdog_lib.store.images import read_photo
from rgbtdog_lib.store.sources import data_folder
from rgbtdog_lib.widgets import augmentation, coats, fitting, latent, player, results, sampler, shape, your_dog

# Run from a small process of its own, since a child starts with its parent's peak memory.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True);"
PEAK += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"


def command(*words: object) -> dict[str, float]:
    start, bare = time.perf_counter(), {k: v for k, v in os.environ.items() if k != "RGBTDOG_DATA"}
    peak = subprocess.check_output([sys.executable, "-c", PEAK, sys.executable, *map(str, words)], env=bare)
    return {"seconds": time.perf_counter() - start, "MB": int(peak) / 1024}


with TemporaryDirectory() as name:
    out = Path(name)
    data, rgbtdog = data_folder() or sys.exit("This benchmark needs DATA"), ("-m", "rgbtdog_lib")
    photos = Collection(images := data / "photos")
    dogs = photos.of_split("test")[:6]
    stanford, photo = images / "stanford_extra", images / dogs[0].file_name
    entries = json.loads((stanford / "StanfordExtra_sample.json").read_text())
    rows = {"--help": command(*rgbtdog, "--help")}
    rows["load the model in Python"] = command("-c", "from rgbtdog_lib import Dog; Dog().points()")
    for count in (1, 18, 180):
        (out / "labels.json").write_text(json.dumps((entries * 10)[:count]))
        words = ("fit", out / "labels.json", "--images", stanford / "sample_imgs", "--out", out / f"fits{count}")
        rows[f"fit, {count} with masks"] = command(*rgbtdog, *words)
    rows["pgt, 180"] = command(*rgbtdog, "pgt", out / "fits180", "--out", out / "pgt")
    for count in (500, 5000):
        words = ("synth", "--count", count, "--backgrounds", images / "backgrounds", "--out", out / f"synth{count}")
        rows[f"synth, {count:,} at 256 pixels"] = command(*rgbtdog, *words)
    rows["predict --fit, 1"] = command(*rgbtdog, "predict", photo, "--fit", "--out", out / "predicted")
    for count in (5, 50):
        (out / f"photos{count}").mkdir()
        for pet, _ in (photos.pet_masks("train") + photos.pet_masks("val"))[:count]:
            shutil.copy(pet, out / f"photos{count}")
        rows[f"predict, {count}"] = command(*rgbtdog, "predict", out / f"photos{count}", "--out", out / f"found{count}")
    Image.open(photo).resize((8000, 6000)).save(out / "large.jpg")
    rows["predict --fit, 48 megapixels"] = command(*rgbtdog, "predict", out / "large.jpg", "--fit", "--out", out / "48")
    crops = write_pictures(photos.unlabelled()[:200], out=out / "crops")
    words = ("predict", crops, "--cropped", "--fit", "--out", out / "labelled")
    rows["predict --cropped --fit, 200"] = command(*rgbtdog, *words)
    for steps in (20, 200):
        words = ("train", out / "synth500", "--network", "hourglass", "--steps", steps, "--out", out / f"net{steps}")
        rows[f"train, the hourglass for {steps} steps"] = command(*rgbtdog, *words)
    rows["export --fit"] = command(*rgbtdog, "export", "--fit", out / "fits1", "--out", out / "dog.glb")
    rows["export --motion"] = command(
        *rgbtdog, "export", "--motion", data / "mocap/mann/D1_001_KAN01_001.bvh", "--out", out / "dog.glb"
    )

    head, picture = [load_network()], read_photo(photo)
    whole = seconds(lambda: fit_dog(predict(head, picture, find_dogs(picture)[0][0]).labels("", STANFORD)), 3)
    rows["a photo to a 3D dog, once loaded"] = {"seconds": whole}
    explorers = {
        "shape": shape.shape_explorer(),
        "coats": coats.coat_explorer(),
        "clips": player.clip_player(authored_clips()),
        "latent space": latent.latent_explorer(Settings().prior),
        "fit": fitting.fit_explorer(dogs, Settings()),
        "Synth": sampler.synth_explorer(Sources(backgrounds=tuple(photos.backgrounds()))),
        "augmentation": augmentation.augmentation_explorer(StoredSet(out / "synth500")),
        "results": results.results_explorer(head, dogs),
        "your dog": your_dog.YourDog(dogs[0].photo, "", Labeller.of(fit=True), out / "uploads"),
    }
    for title, explorer in explorers.items():
        slider = next(iter(explorer.controls.values()))
        values = cycle([slider.min, slider.max])
        rows[f"widget: {title}"] = {"seconds": seconds(lambda s=slider, v=values: setattr(s, "value", next(v)))}
record("interfaces", __doc__, rows)
