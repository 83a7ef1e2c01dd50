import csv
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import in_process

from rgbtdog_lib import Body, CoatSpace, Dog, DogModel, InputError, authored_coat
from rgbtdog_lib.body.breeds import BREEDS
from rgbtdog_lib.body.lbs import pose_points
from rgbtdog_lib.body.rig import Rig
from rgbtdog_lib.body.skeleton import JOINTS, PARENTS, J, mirror_pose
from rgbtdog_lib.coat.atlas import atlas_fragments, from_atlas, to_atlas
from rgbtdog_lib.coat.pca import COATS, authored_atlas
from rgbtdog_lib.store.files import read_json
from rgbtdog_lib.store.images import write_image


def test_the_template_is_a_closed_symmetric_surface_of_the_papers_size(body):
    edges = Counter((a, b) for face in body.faces.tolist() for a, b in zip(face, face[1:] + face[:1]))
    assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items())
    assert (len(np.unique(body.faces)), len(body.faces), body.n_beta) == (2426, 4848, 10)
    assert set(body.parts) == set(range(1, 26))
    for points in (body.template, *body.directions):
        np.testing.assert_allclose(points[body.mirror] * [1, -1, 1], points, atol=1e-7)
    np.testing.assert_allclose(body.directions[:, 2426], 0, atol=1e-7)  # no shape moves the root
    np.testing.assert_allclose(body.weights.sum(1), 1, atol=1e-6)


def test_triangles_are_even(body):
    corners = body.template[body.faces]
    sides = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2)
    assert np.quantile(sides.max(1) / sides.min(1), 0.95) < 2.5


def test_the_skeleton_is_rgbd_dogs(data):
    theirs = read_json(data / "skeleton/skeleton43.json")
    assert (list(JOINTS), PARENTS.tolist()) == (theirs["names"], theirs["parents"])


def test_builds_have_their_breeds_sizes_and_proportions(data, body):
    with (data / "breeds/akc_height_weight.csv").open(encoding="utf-8") as file:
        sizes = {row["breed"]: row for row in csv.DictReader(file)}
    known = {"dachshund": "Dachshund", "greyhound": "Greyhound", "pug": "Pug", "labrador": "Labrador Retriever"}
    known |= {
        "great_dane": "Great Dane",
        "corgi": "Pembroke Welsh Corgi",
        "bulldog": "Bulldog",
        "chihuahua": "Chihuahua",
    }
    for ours, theirs in known.items():
        assert (
            float(sizes[theirs]["min_height_cm"]) <= 100 * BREEDS[ours].height <= float(sizes[theirs]["max_height_cm"])
        )

    def ratios(name):
        points, height = body.shaped(body.breed(name)), body.height(body.breed(name))
        torso, floor = points[body.faces[body.parts == 1]].reshape(-1, 3), points[:, 2].min()
        clearance = (torso[:, 2].min() - floor) / height
        return {
            "body_length_over_height": np.ptp(torso[:, 0]) / height,
            "ground_clearance_over_height": clearance,
            "chest_depth_over_height": 1 - clearance,
            "elbow_height_over_height": (points[2426 + J["LeftForeArm"], 2] - floor) / height,
        }

    names, checked = (
        {"Dachshund": "dachshund", "Labrador Retriever": "labrador", "German Shepherd Dog": "german_shepherd"},
        0,
    )
    with (data / "breeds/proportions.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["breed"] in names and (value := ratios(names[row["breed"]]).get(row["ratio"])):
                assert 0.85 * float(row["min"]) < value < 1.15 * float(row["max"] or "inf"), row
                checked += 1
    assert checked == 5


def test_random_shapes_keep_their_bones_the_right_way_round(body, random):
    def bones(points):
        return (points[2426:] - points[2426 + PARENTS])[1:]

    for beta in random.normal(size=(300, 10)).clip(-2, 2):
        assert (bones(body.shaped(body.shape(beta))) * bones(body.template)).sum(1).min() > 0


def test_the_compiled_kinematics_and_their_jacobian_are_autograds(body, random):
    rig, x = Rig.of(body), random.normal(0, 0.6, 132 + len(body.directions))
    x[9:12] = 0
    ids, along = random.integers(2469, size=40), random.normal(size=(40, 3))

    def posed(x):
        rest = (torch.tensor(body.template) + torch.tensordot(x[132:], torch.tensor(body.directions), 1))[None]
        return pose_points(rest, rest[:, 2426:], x[3:132].view(1, 43, 3), torch.tensor(body.weights))[0] + x[:3]

    np.testing.assert_allclose(rig.pose(x), posed(torch.tensor(x)), atol=1e-6)
    slopes = torch.autograd.functional.jacobian(lambda x: (posed(x)[ids] * torch.tensor(along)).sum(1), torch.tensor(x))
    np.testing.assert_allclose(rig.jacobian(x, rig.rest(x), ids, along), slopes, atol=1e-5)


def test_the_model_is_batched_and_agrees_with_a_dog(body, random):
    beta, theta, r, t = (random.normal(0, 0.5, (40, *size)) for size in ((10,), (43, 3), (3,), (3,)))
    mesh = DogModel()(beta, np.ones((1, 11)), theta, r, t)
    np.testing.assert_allclose(
        mesh.vertices[37], Dog(body.shape(beta[37]), theta[37], r[37], t[37]).points()[:2426], atol=1e-5
    )
    np.testing.assert_allclose(mesh.texture[0], CoatSpace.authored().texture(np.ones(11)), atol=1e-5)


def test_a_mirrored_pose_is_the_mirrored_dog(body, random):
    pose = random.normal(0, 0.4, (43, 3))
    np.testing.assert_allclose(
        Dog(pose=mirror_pose(pose)).points(), Dog(pose=pose).points()[body.mirror] * [1, -1, 1], atol=1e-6
    )


@pytest.mark.parametrize("angle", [0.0, np.pi])
def test_gradients_are_finite(angle):
    theta = (torch.tensor([0, angle, 0]) * torch.ones(1, 43, 1)).requires_grad_()
    DogModel()(theta=theta).vertices.square().sum().backward()
    assert theta.grad.isfinite().all() and theta.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DogModel()(beta=torch.zeros(1, 9)), r"beta: expected shape \(batch, 10\)"),
        (lambda: DogModel()(theta=torch.full((1, 43, 3), np.nan)), "theta: expected finite"),
        (lambda: DogModel()(r=torch.zeros(2, 3), t=torch.zeros(3, 3)), "one batch size"),
        (lambda: Dog(pose=np.zeros((42, 3))), r"pose: expected shape \(43, 3\)"),
        (lambda: Body.load().shape(wings=1), "control: expected one of leg_length"),
        (lambda: CoatSpace.authored().texture([np.inf] * 11), "gamma: expected finite"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_shape_space_from_your_own_meshes(body, tmp_path):
    names = ["pug", "greyhound", "corgi"]
    for name in names:
        in_process("export", "--out", tmp_path / f"{name}.obj", "--breed", name)  # small, with its tail curled
    own = body.with_shapes([tmp_path / f"{name}.obj" for name in names])
    own.save(tmp_path / "body.npz")
    own = Body.load(tmp_path / "body.npz")
    assert own.n_beta == 2 and own.hash != body.hash
    for shape, name in zip(own.example_shapes, names):
        np.testing.assert_allclose(Dog(shape, body=own).points(), Dog(body.breed(name)).points(), atol=1e-3)

    (tmp_path / "other.obj").write_text((tmp_path / "pug.obj").read_text().replace("\nf 1", "\nf 2"))
    with pytest.raises(InputError, match=r"other\.obj: .*another topology"):
        body.with_shapes([tmp_path / "pug.obj", tmp_path / "other.obj"])


def test_the_coat_space_holds_its_twelve_coats_and_clamps():
    space = CoatSpace.authored()
    assert space.components.shape == (11, 4848, 4, 4, 4, 3)
    gammas = np.array([space.gamma(authored_coat(name)) for name in COATS])
    np.testing.assert_allclose(gammas.std(0, ddof=1), 1, atol=0.01)
    np.testing.assert_allclose(space.texture(gammas[3]), authored_coat(COATS[3]), atol=0.01)
    extreme = space.texture(np.full(11, 9))
    assert (extreme.min(), extreme.max()) == (0, 1)


def test_atlas_and_per_face_textures_convert_both_ways(body, tmp_path):
    atlas = authored_atlas("tricolour")
    again = to_atlas(from_atlas(atlas, body, 8), body)
    assert abs(again.astype(int) - atlas)[atlas_fragments(body, 1024)[1]].mean() < 4
    for name, picture in {"a": atlas, "b": again[::2, ::2], "c": 255 - atlas}.items():
        write_image(tmp_path / f"{name}.png", picture)
    CoatSpace.from_folder(tmp_path).save(tmp_path / "coats.npz")
    assert len(CoatSpace.load(tmp_path / "coats.npz").components) == 2
