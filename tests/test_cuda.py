import os

import numpy as np
import pytest
import torch
from conftest import cli
from test_learn import SMALL

from rgbtdog_lib import LiveSet
from rgbtdog_lib.datasets.sampling import Sources
from rgbtdog_lib.labels.masks import decode_mask
from rgbtdog_lib.labels.metrics import iou
from rgbtdog_lib.labels.records import read_coco
from rgbtdog_lib.learn import training
from rgbtdog_lib.learn.networks import load_network

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_a_replayed_graph_trains_as_the_network_itself_does(bank, tmp_path, monkeypatch):
    def trained(name):
        examples = LiveSet(4, Sources(bank), size=96)
        return load_network(training.train(SMALL, [examples], [1], 10, out=tmp_path / name, cache=tmp_path / "crops"))

    replayed = trained("replayed")
    monkeypatch.setattr(training, "_as_one_graph", lambda *_: None)
    plain = trained("plain")
    for task in plain.tasks:
        assert replayed.notes["history"][-1][task] == pytest.approx(plain.notes["history"][-1][task], rel=0.01)
    assert replayed.stem[0][1].num_batches_tracked == plain.stem[0][1].num_batches_tracked == 10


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
