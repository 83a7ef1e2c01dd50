"""Posing 1,000 dogs beside the smplx package, on the same arrays, without gradients, on two threads. smplx gets the
steps of its `lbs` that our model has too: it is spared the pose blend shapes and the joint regressor."""

import numpy as np
import torch
from smplx import lbs
from timing import record, seconds

from rgbtdog_lib import DogModel
from rgbtdog_lib.body.skeleton import N_JOINTS, PARENTS
from rgbtdog_lib.body.template import N_VERTICES

model = DogModel()
body = model.body
beta, theta = torch.randn(1000, body.n_beta), 0.3 * torch.randn(1000, N_JOINTS, 3)
template, weights, parents = (
    torch.tensor(body.template).float(),
    torch.tensor(body.weights).float(),
    torch.tensor(PARENTS),
)
directions = torch.tensor(body.directions[: body.n_beta]).float().permute(1, 2, 0).contiguous()


def smplx() -> torch.Tensor:
    rest = template + lbs.blend_shapes(beta, directions)
    rotations = lbs.batch_rodrigues(theta.view(-1, 3)).view(*theta.shape, 3)
    _, transforms = lbs.batch_rigid_transform(rotations, rest[:, N_VERTICES:], parents)
    blended = (weights.expand(len(rest), -1, -1) @ transforms.flatten(2)).view(*rest.shape[:2], 4, 4)
    homogeneous = torch.nn.functional.pad(rest, (0, 1), value=1)
    return (blended @ homogeneous[..., None])[:, :N_VERTICES, :3, 0]


contenders = {"ours": lambda: model(beta, theta=theta, r=theta[:, 0]).vertices, "smplx": smplx}
np.testing.assert_allclose(*(pose() for pose in contenders.values()), atol=1e-4)
times = {name: seconds(pose, 9) for name, pose in contenders.items()}
record("posing", __doc__, {n: {"milliseconds": 1000 * t, "times ours": t / times["ours"]} for n, t in times.items()})
