import os

import numpy as np
import pytest
import torch
from conftest import cli

from rgbtdog_lib.labels.masks import decode_mask
from rgbtdog_lib.labels.metrics import iou
from rgbtdog_lib.labels.records import read_coco

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("weights", ["hourglass", pytest.param("head", marks=pytest.mark.models)])
def test_the_gpu_sees_what_the_cpu_sees(weights, dogs, stand_ins, tmp_path):
    found = []
    for name, hidden in {"gpu": {}, "cpu": {"CUDA_VISIBLE_DEVICES": ""}}.items():
        options = ("--weights", weights, "--cropped", "--fit", "--out", tmp_path / name)
        cli("predict", stand_ins.folder / dogs[0].file_name, *options, env=os.environ | hidden)
        found += read_coco(tmp_path / name)["annotations"]
    gpu, cpu = found
    assert np.median(abs(np.subtract(gpu["keypoints"], cpu["keypoints"]).reshape(-1, 3)[:, :2])) < 1
    assert iou(decode_mask(gpu["segmentation"]), decode_mask(cpu["segmentation"])) > 0.97
