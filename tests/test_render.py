import numpy as np
import pytest
import torch

from rgbtdog_lib import Camera, Dog, authored_coat, framed, view
from rgbtdog_lib.body.skeleton import PARTS, J
from rgbtdog_lib.render.differentiable import picture, soft_silhouette
from rgbtdog_lib.render.raster import rasterise
from rgbtdog_lib.render.renderer import fragments_of, render


def test_a_square_covers_exactly_its_pixels():
    corners = np.array([[2, 1, 1], [2, 4, 1], [7, 4, 1], [7, 1, 1]], float)
    expected = np.zeros((6, 9), bool)
    expected[1:4, 2:7] = True
    np.testing.assert_array_equal(rasterise(corners, np.array([[0, 1, 2], [0, 2, 3]]), 6, 9).face >= 0, expected)


def test_fragments_project_back_onto_their_pixel_centres(body):
    camera = Camera.centred(120, 90, zoom=0.8)
    points = framed(Dog(), camera, view(0.5, 0.3)).points()
    face, bary, depth = fragments_of(points, body, camera)
    y, x = np.nonzero(face >= 0)
    surface = np.einsum("pc,pck->pk", bary[y, x], points[body.faces[face[y, x]]])
    np.testing.assert_allclose(camera.project(surface), np.stack([x, y], 1) + 0.5, atol=1e-3)
    np.testing.assert_allclose(surface[:, 2], depth[y, x], rtol=1e-5)


def test_left_is_the_dogs_own():
    camera = Camera.centred(200)
    front, left = (render(framed(Dog(), camera, view(azimuth)), camera) for azimuth in (0, np.pi / 2))
    assert front.keypoints_2d[J["LeftEar"], 0] > front.keypoints_2d[J["RightEar"], 0]
    assert front.keypoints_2d[J["Head"], 1] < front.keypoints_2d[J["LeftFinger"], 1]
    assert left.visible[J["LeftLeg"]] and not left.visible[J["RightLeg"]]
    assert PARTS.index("left_eye") in left.parts and PARTS.index("right_eye") not in left.parts


@pytest.mark.parametrize("translation", [(0, 0, -3), (50, 0, 2)])
def test_a_dog_out_of_view_leaves_an_empty_picture(translation):
    seen = render(Dog(translation=translation), Camera.centred(64))
    assert not seen.silhouette.any() and not seen.visible.any() and np.isfinite(seen.keypoints_2d).all()


@pytest.fixture
def pair(body):
    camera = Camera.centred(96, 80)
    dogs = [framed(Dog.of_breed(name), camera, view(turn, 0.2), 0.8) for name, turn in (("corgi", 1.2), ("pug", -2))]
    vertices = torch.tensor(np.stack([dog.points()[:2426] for dog in dogs]), requires_grad=True)
    coats = torch.tensor(np.stack([authored_coat("saddle"), authored_coat("liver")])).double().requires_grad_()
    return dogs, vertices, torch.tensor(body.faces), coats, camera


def test_a_batch_with_gradients_looks_as_each_dog_does_without(pair):
    dogs, vertices, faces, coats, camera = pair
    pictures, softs = picture(vertices, faces, coats, camera), soft_silhouette(vertices, faces, camera, sigma=1e-7)
    for dog, coat, drawn, soft in zip(dogs, *(values.detach().numpy() for values in (coats, pictures, softs))):
        seen = render(dog, camera, coat)
        np.testing.assert_allclose(255 * drawn, seen.image, atol=2)
        assert ((soft > 0.5) != seen.silhouette).sum() < 0.01 * seen.silhouette.sum()


@pytest.mark.parametrize("what", ["silhouette", "picture"])
def test_gradients_are_the_finite_differences(pair, what):
    _, vertices, faces, coats, camera = pair
    torch.manual_seed(0)
    wanted = torch.randn(2, 80, 96, 3).double()

    def total(vertices, coats):
        if what == "silhouette":
            return (soft_silhouette(vertices, faces, camera) * wanted[..., 0]).sum() + 0 * coats.sum()
        return (picture(vertices, faces, coats, camera) * wanted).sum()

    by_vertices, by_coats = torch.autograd.grad(total(vertices, coats), (vertices, coats))
    for _ in range(3):
        move, tint = 1e-9 * torch.randn_like(vertices), 1e-7 * torch.randn_like(coats)
        change = (total(vertices + move, coats + tint) - total(vertices - move, coats - tint)).item() / 2
        assert change == pytest.approx(((by_vertices * move).sum() + (by_coats * tint).sum()).item(), rel=0.02)
