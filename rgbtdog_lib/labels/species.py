"""Which of a label file's categories are dogs."""

from __future__ import annotations

import re
from collections.abc import Iterable

_DOGS = """
dog puppy puppie pup canine canis mutt mongrel hound terrier retriever spaniel shepherd setter pointer collie mastiff
pinscher schnauzer poodle spitz corgi husky malamute affenpinscher airedale akita alsatian appenzeller azawakh basenji
basset beagle beauceron bernard bichon bluetick borzoi bouvier boxer briard brittany bullmastiff cairn cardigan
chihuahua chow clumber cockapoo corso dachshund dalmatian dane dinmont doberman dobermann entlebucher griffon
groenendael havanese keeshond kelpie komondor kuvasz lab labrador leonberg leonberger lhasa lurcher malinois maltese
newfoundland papillon pekinese pekingese pembroke pitbull pomeranian pug puli pyrenee redbone ridgeback rottweiler
saluki samoyed schipperke sharpei sheltie shiba springer staffordshire tzu vizsla weimaraner whippet xoloitzcuintli
yorkie
"""
_OTHERS = """
alpaca antelope ape bear beaver bird bison boar bobcat buffalo bull camel cat cattle cheetah chicken chimpanzee cow
coyote deer donkey duck elephant fish fox giraffe goat gorilla hamster hippo horse horsejump human hyena impala jaguar
kangaroo kitten leopard lion llama lynx marmot monkey moose mouse otter panda panther people person pig pony rabbit
raccoon rat rhino sheep skunk squirrel tiger weasel wolf zebra
"""


def _words(name: str) -> set[str]:
    """Its words in lower case, without digits or a plural's s."""
    return {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def _names_a_dog(name: str) -> bool:
    words = _words(name)
    compound = any(word.endswith(("dog", "hound", "doodle")) for word in words)
    return "prairie" not in words and (compound or bool(words & _words(_DOGS)))


def wanted_categories(names: Iterable[str], species: Iterable[str]) -> set[str]:
    """Those of a file's category names to read. `species` holds "dog", "all", or the names themselves.

    Where some categories are dogs or breeds, only those are dogs. Where none is, a category such as
    "animal" or "default" is taken for dogs, and one that names another animal is not.
    """
    names, asked = set(names), {name.lower() for name in species}
    wanted = {name for name in names if "all" in asked or name.lower() in asked}
    if "dog" in asked:
        wanted |= set(filter(_names_a_dog, names)) or {name for name in names if not _words(name) & _words(_OTHERS)}
    return wanted
