"""The pretrained models that we download from Hugging Face on first use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rgbtdog_lib.store.errors import InputError

BACKBONE = "timm/vit_small_patch14_dinov2.lvd142m"
DETECTOR = "facebook/detr-resnet-50"
PERCEPTUAL = "timm/vgg16.tv_in1k"  # LPIPS compares pictures by its features
OUTLINER = "facebook/sam2.1-hiera-tiny"
MODELS = {
    BACKBONE: "DINOv2-small, 90 MB, Apache-2.0",
    DETECTOR: "DETR, 170 MB, Apache-2.0",
    PERCEPTUAL: "VGG-16, 550 MB, BSD-3-Clause",
    OUTLINER: "SAM 2.1 tiny, 160 MB, Apache-2.0",
}
_IN_TRANSFORMERS = {DETECTOR: "DetrForObjectDetection", OUTLINER: "Sam2Model"}  # the others are timm's


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's clients have errors of their own, which change between releases
        raise InputError(
            f"model {name} is not on this computer and could not be downloaded ({type(error).__name__}): run "
            "`rgbtdog data fetch --only models` where there is a network, and point HF_HOME at that cache"
        ) from error


def _downloaded(name: str) -> str | None:
    """The file of its weights, if it is on this computer."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, "model.safetensors")
    return found if isinstance(found, str) else None


def is_at_hand(name: str) -> bool:
    """Whether one of MODELS has been downloaded already."""
    return _downloaded(name) is not None


def pretrained(name: str, **options: Any) -> Any:
    """One of MODELS, frozen. `options` are timm's. Once it is at hand, the network is not asked about it again."""
    model: Any
    file = _downloaded(name)
    if name in _IN_TRANSFORMERS:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        if not hasattr(transformers, _IN_TRANSFORMERS[name]):
            raise InputError(f"model {name} needs a newer transformers than {transformers.__version__}")
        kind = getattr(transformers, _IN_TRANSFORMERS[name])
        with _downloading(name):
            model = kind.from_pretrained(name, use_safetensors=True, local_files_only=bool(file))
    else:
        import timm

        options["pretrained_cfg_overlay"] = {"file": file} if file else None
        with _downloading(name):
            model = timm.create_model(name.removeprefix("timm/"), pretrained=True, **options)
    return model.eval().requires_grad_(False)


def fetch_models() -> list[str]:
    """Download all of MODELS. Returns a line for each that could not be had."""
    failures = []
    for name in MODELS:
        try:
            pretrained(name)
        except InputError as error:
            cause = error.__cause__
            failures.append(f"{name}: the download failed ({type(cause).__name__})" if cause else str(error))
    return failures
