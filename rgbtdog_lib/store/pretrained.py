"""The pretrained models that we download from Hugging Face on first use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rgbtdog_lib.store.errors import InputError

BACKBONE, DETECTOR = "vit_small_patch14_dinov2.lvd142m", "facebook/detr-resnet-50"


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"model {name} is not on this computer and could not be downloaded: run `rgbtdog data fetch "
            "--only models` where there is a network, and point HF_HOME at that cache"
        ) from error


def pretrained(name: str, **options: Any) -> Any:
    """A timm model, frozen."""
    import timm

    with _downloading(f"timm/{name}"):
        return timm.create_model(name, pretrained=True, **options).eval().requires_grad_(False)


def detector() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _downloading(DETECTOR):
        return transformers.DetrForObjectDetection.from_pretrained(DETECTOR, use_safetensors=True).eval()
