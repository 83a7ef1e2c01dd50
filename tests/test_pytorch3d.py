"""These need the conda environment, where CI sets RGBTDOG_NEEDS_PYTORCH3D so that they cannot be skipped."""

import os

import numpy as np
import pytest
import torch

from rgbtdog_lib import Camera, Dog, Settings, authored_coat, fit_dog, framed, view
from rgbtdog_lib.fit import energy, reference
from rgbtdog_lib.fit.fitting import camera_for
from rgbtdog_lib.render import p3d
from rgbtdog_lib.render.renderer import fragments_of, render

pytestmark = pytest.mark.skipif(
    not p3d.AVAILABLE and not os.environ.get("RGBTDOG_NEEDS_PYTORCH3D"), reason="needs PyTorch3D"
)


@pytest.mark.parametrize("camera", [Camera.centred(96), Camera(128, 80, 150, 60, 45)])
def test_the_two_back_ends_agree(body, bank, random, camera):
    pose, coat = bank.draw(1, random)[0], authored_coat("tricolour")
    dog = framed(Dog(pose=pose, rotation=pose[0]), camera, view(1.0, 0.3), 0.8)
    ours, vertices = render(dog, camera, coat), torch.tensor(dog.points()[:2426], dtype=torch.float32)
    image, face, depth = (t.numpy() for t in p3d.render(vertices, torch.tensor(body.faces), torch.tensor(coat), camera))
    same = face == fragments_of(dog.points(), body, camera).face
    assert (~same).sum() < 0.01 * ours.silhouette.sum()
    np.testing.assert_allclose(depth[same], ours.depth[same], atol=1e-3)
    assert abs(255 * image - ours.image)[same & ours.silhouette].mean() < 3


def test_the_soft_silhouette_pulls_towards_the_mask(body):
    camera = Camera.centred(40)
    dog, shift = framed(Dog(), camera, view(1.4), 0.7), torch.tensor([0.06, 0, 0], requires_grad=True)
    soft = p3d.soft_silhouette(torch.tensor(dog.points()[:2426]).float() + shift, torch.tensor(body.faces), camera)
    energy.silhouette_energy(soft, torch.tensor(render(dog, camera).silhouette).float()).backward()
    assert shift.grad[0] > abs(shift.grad[1])


def test_all_eight_terms_count_and_each_can_be_switched_off(dogs):
    labels = dogs[0]
    dog, camera = fit_dog(labels).dog, camera_for(labels, Settings.zoom)
    values = {
        "beta": dog.shape[:10],
        "controls": dog.shape[10:],
        "gamma": np.ones(11),
        "z": np.full(40, 0.1),
        "r": dog.rotation,
        "t": dog.translation,
    }
    x = {name: torch.tensor(value, dtype=torch.float32, requires_grad=True) for name, value in values.items()}

    def total(*off):
        objective = reference.Objective(
            labels, camera, Settings(solver="reference", colour=True, off=off, silhouette_size=32)
        )
        return objective(x, 3, torch.full((len(objective.spheres.pairs),), 0.2))

    whole = total()
    assert all(total(term) < whole for term in reference.SCHEDULE)
    total("texture").backward()
    assert all(value.grad.isfinite().all() and value.grad.any() for value in x.values())
