"""Posing 1,000 dogs beside the smplx package's `lbs` on the same arrays, without gradients, on two threads."""

import numpy as np
import torch
from smplx.lbs import lbs
from timing import record, seconds

from rgbtdog_lib import DogModel
from rgbtdog_lib.body.skeleton import PARENTS

model = DogModel()
body = model.body
beta, theta = torch.randn(1000, 10), 0.3 * torch.randn(1000, 43, 3)
template, directions, weights = (torch.tensor(a).float() for a in (body.template, body.directions, body.weights))
# smplx finds joints by regression from the points, so it gets ours with the joints among them.
arrays = (template, directions[:10].permute(1, 2, 0).contiguous(), torch.zeros(42 * 9, 2469 * 3))
rest = (torch.eye(2469)[2426:], torch.tensor(PARENTS), weights)
contenders = {
    "ours": lambda: model(beta, theta=theta, r=theta[:, 0]).vertices,
    "smplx": lambda: lbs(beta, theta.flatten(1), *arrays, *rest)[0][:, :2426],
}
np.testing.assert_allclose(*(pose() for pose in contenders.values()), atol=1e-4)
times = {name: seconds(pose, 5) for name, pose in contenders.items()}
record("posing", __doc__, {n: {"milliseconds": 1000 * t, "times ours": t / times["ours"]} for n, t in times.items()})
