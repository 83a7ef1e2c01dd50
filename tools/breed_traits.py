"""What is authored about the learned breeds, because the fits did not recover it: how each carries its ears and tail,
and where it grows long hair. Also their heights, which no photo gives."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np

from rgbtdog_lib.body.breeds import CONTROLS, carriage
from rgbtdog_lib.body.template import Body
from rgbtdog_lib.store.files import read_text

SPITZES = "samoyed keeshond pomeranian chow norwegian_elkhound malamute"
SCHNAUZERS = "miniature_schnauzer standard_schnauzer giant_schnauzer"
WIRY = "airedale wire_haired_fox_terrier lakeland_terrier irish_terrier kerry_blue_terrier soft_coated_wheaten_terrier"
SILKY_TOYS = "maltese_dog shih_tzu lhasa pekinese"
POODLES = "toy_poodle miniature_poodle standard_poodle"
SETTERS = "english_setter irish_setter gordon_setter"
SPANIELS = "cocker_spaniel english_springer welsh_springer_spaniel sussex_spaniel clumber irish_water_spaniel"
MOPS = "komondor old_english_sheepdog briard tibetan_terrier bouvier_des_flandres"
SIGHTHOUNDS = "whippet italian_greyhound borzoi scottish_deerhound irish_wolfhound"

EARS = {  # the others hang
    "pricked": f"""{SPITZES} chihuahua papillon toy_terrier ibizan_hound norwich_terrier yorkshire_terrier cairn
        australian_terrier boston_bull scotch_terrier silky_terrier west_highland_white_terrier schipperke groenendael
        malinois kelpie german_shepherd doberman miniature_pinscher french_bulldog eskimo_dog siberian_husky basenji
        pembroke cardigan mexican_hairless dingo dhole african_hunting_dog""",
    "folded": f"""{SCHNAUZERS} {WIRY} pug border_terrier norfolk_terrier sealyham_terrier collie shetland_sheepdog
        border_collie staffordshire_bullterrier american_staffordshire_terrier affenpinscher brabancon_griffon""",
    "back": SIGHTHOUNDS,
}
TAILS = {  # its lift and curl, in radians
    (1.8, 2.6): f"{SPITZES} {SILKY_TOYS} papillon japanese_spaniel tibetan_terrier tibetan_mastiff appenzeller",
    (1.9, 4.2): "pug basenji",
    (1.8, 0.5): f"""{SCHNAUZERS} {WIRY} {POODLES} beagle basset english_foxhound walker_hound scotch_terrier cairn
        west_highland_white_terrier norwich_terrier norfolk_terrier australian_terrier silky_terrier sealyham_terrier
        yorkshire_terrier toy_terrier miniature_pinscher affenpinscher brabancon_griffon boxer doberman""",
    (1.3, 1.5): "chihuahua bloodhound bluetick black_and_tan_coonhound redbone eskimo_dog siberian_husky otterhound",
    (-0.3, 0.4): f"""{SIGHTHOUNDS} saluki afghan_hound ibizan_hound bedlington_terrier german_shepherd malinois collie
        groenendael shetland_sheepdog border_collie kelpie great_dane bull_mastiff saint_bernard newfoundland leonberg
        bernese_mountain_dog kuvasz great_pyrenees briard komondor dingo dhole african_hunting_dog""",
}
OTHER_TAILS = (0.5, 0.2)
# For some controls: the amount, and the breeds that have at least that much; or at most, if it is negative.
AT_LEAST = [
    ("coat_beard", 3.0, f"{SCHNAUZERS} scotch_terrier sealyham_terrier kerry_blue_terrier bouvier_des_flandres briard"),
    ("coat_beard", 1.8, f"{WIRY} {MOPS} shih_tzu lhasa maltese_dog affenpinscher otterhound irish_wolfhound"),
    ("coat_skirt", 3.0, f"{SILKY_TOYS} afghan_hound komondor scotch_terrier sealyham_terrier yorkshire_terrier"),
    ("coat_skirt", 1.5, f"{SETTERS} {SPANIELS} {MOPS} {SPITZES} collie shetland_sheepdog golden_retriever"),
    ("coat_bib", 2.0, f"{SPITZES} collie shetland_sheepdog pekinese papillon"),
    ("coat_feet", 2.5, f"{SCHNAUZERS} {MOPS} {POODLES} afghan_hound cocker_spaniel kerry_blue_terrier"),
    ("coat_head", 2.5, f"{POODLES} {MOPS} chow pomeranian west_highland_white_terrier dandie_dinmont"),
    ("coat_ears", 2.5, f"{SPANIELS} {POODLES} {SILKY_TOYS} papillon afghan_hound saluki blenheim_spaniel"),
    ("ear_size", 3.0, f"{SPANIELS} basset bloodhound black_and_tan_coonhound afghan_hound blenheim_spaniel otterhound"),
    ("loin_arch", 1.5, f"{SIGHTHOUNDS} bedlington_terrier dandie_dinmont"),
    ("tail_length", -2.6, f"""{SCHNAUZERS} pembroke french_bulldog boston_bull old_english_sheepdog schipperke boxer
        doberman miniature_pinscher brittany_spaniel bouvier_des_flandres cocker_spaniel"""),
]  # fmt: skip

# Stanford Dogs' names that the American Kennel Club's do not contain, or that several of them contain.
KENNEL_NAMES = {
    "japanese_spaniel": "Japanese Chin", "maltese_dog": "Maltese", "pekinese": "Pekingese",
    "blenheim_spaniel": "Cavalier King Charles Spaniel", "toy_terrier": "Toy Fox Terrier", "basset": "Basset Hound",
    "walker_hound": "Treeing Walker Coonhound", "staffordshire_bullterrier": "Staffordshire Bull Terrier",
    "wire_haired_fox_terrier": "Wire Fox Terrier", "boston_bull": "Boston Terrier", "kelpie": "Australian Kelpie",
    "scotch_terrier": "Scottish Terrier", "german_short_haired_pointer": "German Shorthaired Pointer",
    "brittany_spaniel": "Brittany", "groenendael": "Belgian Sheepdog", "bull_mastiff": "Bullmastiff",
    "eskimo_dog": "Siberian Husky", "brabancon_griffon": "Brussels Griffon", "toy_poodle": "Poodle (Toy)",
    "miniature_poodle": "Poodle (Miniature)", "mexican_hairless": "Xoloitzcuintli",
}  # fmt: skip
# Metres, authored: for the wild canids, and where the Club gives only a lower limit.
OTHER_HEIGHTS = {"dingo": 0.55, "dhole": 0.49, "african_hunting_dog": 0.68, "standard_poodle": 0.56}


def carriage_of(breed: str) -> np.ndarray:
    """The rest pose with its ears and tail."""
    ears = next((way for way, names in EARS.items() if breed in names.split()), "hanging")
    return carriage(ears, *next((tail for tail, names in TAILS.items() if breed in names.split()), OTHER_TAILS))


def with_traits(breed: str, controls: np.ndarray) -> np.ndarray:
    """A learned build, with what AT_LEAST says of its breed, and groomed."""
    body, controls = Body.load(), controls.copy()
    for name, amount, names in AT_LEAST:
        if breed in names.split():
            at = CONTROLS.index(name)
            controls[at] = max(controls[at], amount) if amount > 0 else min(controls[at], amount)
    return body.groomed(body.of_controls(controls))[body.n_beta :]


def heights_of(names: list[str], data: Path) -> list[float]:
    """The middle of each breed's range of heights at the withers, in metres."""
    rows = csv.DictReader(read_text(data / "breeds/akc_height_weight.csv").splitlines())
    standards = {row["breed"]: (float(row["min_height_cm"]) + float(row["max_height_cm"])) / 200 for row in rows}

    def kennel_name(name: str) -> str:
        words = name.replace("_", " ")
        return min((theirs for theirs in standards if words in theirs.lower().replace("-", " ")), key=len)

    return [OTHER_HEIGHTS.get(name) or standards[KENNEL_NAMES.get(name) or kennel_name(name)] for name in names]
