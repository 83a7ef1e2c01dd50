"""These need the conda environment, where CI sets RGBTDOG_NEEDS_PYTORCH3D so that they cannot be skipped."""

import os

import numpy as np
import pytest
import torch

from rgbtdog_lib import Camera, CoatSpace, Dog, DogModel, Settings, authored_coat, framed, view
from rgbtdog_lib.fit.fitting import camera_for
from rgbtdog_lib.fit.reference import COLOUR_STAGE, Objective
from rgbtdog_lib.fit.starts import starts
from rgbtdog_lib.render import differentiable, p3d
from rgbtdog_lib.render.renderer import fragments_of, render

pytestmark = pytest.mark.skipif(
    not p3d.AVAILABLE and not os.environ.get("RGBTDOG_NEEDS_PYTORCH3D"), reason="needs PyTorch3D"
)


@pytest.mark.parametrize("camera", [Camera.centred(96), Camera(128, 80, 150, 60, 45)])
def test_the_two_back_ends_agree(body, bank, random, camera):
    pose, coat = bank.draw(1, random)[0], authored_coat("tricolour")
    dog = framed(Dog(pose=pose, rotation=pose[0]), camera, view(1.0, 0.3), 0.8)
    ours, vertices = render(dog, camera, coat), torch.tensor(dog.points()[:2426], dtype=torch.float32)
    mesh = vertices[None], torch.tensor(body.faces)
    image, (_, fragments) = (
        p3d.picture(*mesh, torch.tensor(coat[None]), camera)[0].numpy(),
        p3d.rasterise(*mesh, camera),
    )
    face, depth = fragments.pix_to_face[0, ..., 0].numpy(), fragments.zbuf[0, ..., 0].clamp(min=0).numpy()
    same = face == fragments_of(dog.points(), body, camera).face
    assert (~same).sum() < 0.01 * ours.silhouette.sum()
    np.testing.assert_allclose(depth[same], ours.depth[same], atol=1e-3)
    assert abs(255 * image - ours.image)[same & ours.silhouette].mean() < 3


def cosine(a, b):
    return torch.cosine_similarity(a.flatten(), b.flatten(), 0).item()


def two_dogs(camera):
    dogs = [framed(Dog.of_breed(name), camera, view(turn, 0.2), 0.8) for name, turn in (("corgi", 1.2), ("spitz", -2))]
    return torch.tensor(np.stack([dog.points()[:2426] for dog in dogs])).float().requires_grad_()


@pytest.mark.parametrize("camera", [Camera.centred(48), Camera(56, 40, 70, 25, 22)])
def test_the_soft_silhouettes_and_their_gradients_agree(body, camera):
    vertices, results = two_dogs(camera), []
    wanted = torch.randn(2, camera.height, camera.width, generator=torch.manual_seed(0))
    for backend in (differentiable, p3d):
        soft = backend.soft_silhouette(vertices, torch.tensor(body.faces), camera)
        results.append((soft.detach(), *torch.autograd.grad((soft * wanted).sum(), vertices)))
    (ours, our_slope), (theirs, their_slope) = results
    assert (ours - theirs).abs().sum() < 0.002 * theirs.sum()
    assert cosine(our_slope, their_slope) > 0.99 and our_slope.norm() / their_slope.norm() == pytest.approx(1, abs=0.05)


def test_the_pictures_and_their_gradients_agree(body):
    """PyTorch3D reads the nearest texel, which has no slope. So by the vertices, only the shading can be compared."""
    camera, space = Camera.centred(64), CoatSpace.authored()
    vertices, gamma = two_dogs(camera), torch.tensor([[1.0] * 11, [-1.0] * 11], requires_grad=True)
    wanted, results = torch.rand(2, 64, 64, 3, generator=torch.manual_seed(0)), []
    for backend in (differentiable, p3d):
        coats = DogModel(coats=space).texture(gamma)
        coated, plain = (
            backend.picture(vertices, torch.tensor(body.faces), t, camera) for t in (coats, 0 * coats + 0.6)
        )
        by_coat = torch.autograd.grad((coated * wanted).sum(), coats)[0].sum((2, 3, 4))
        results.append((coated.detach(), by_coat, *torch.autograd.grad((plain * wanted).sum(), vertices)))
    ours, theirs = results
    assert (ours[0] - theirs[0]).abs().sum() < 0.04 * theirs[0].sum()
    assert cosine(ours[1], theirs[1]) > 0.99 and cosine(ours[2], theirs[2]) > 0.99


def test_the_reference_solver_has_one_energy_on_either_back_end(dogs):
    camera, totals = camera_for(dogs[0], Settings.zoom), []
    for renderer in ("ours", "pytorch3d"):
        options = {"silhouette_size": 48, "colour_size": 32, "colour": True, "perceptual": False}
        objective = Objective(dogs[0], camera, settings := Settings(solver="reference", renderer=renderer, **options))
        unknowns = objective.unknowns_at(starts(dogs[0], camera, settings)[0])
        totals.append(objective(unknowns, COLOUR_STAGE, torch.zeros(len(objective.spheres.pairs))).item())
    assert totals[0] == pytest.approx(totals[1], rel=0.01)
