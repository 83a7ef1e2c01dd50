"""The body: a template mesh with its joints, skinning weights, parts and shape space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from rgbtdog_lib.body.breeds import ADDED_CONTROLS, BREEDS, CONTROLS
from rgbtdog_lib.body.skeleton import PARTS, J, part_ids
from rgbtdog_lib.store.errors import InputError, checked, one_of, reading
from rgbtdog_lib.store.files import ASSETS, fingerprint, load_arrays, read_text, save_arrays
from rgbtdog_lib.store.keys import one_copy

N_VERTICES, N_FACES = 2426, 4848  # as in the paper
WITHERS_FROM_SHOULDER = (-0.03, 0, 0.06)  # metres, to the top of the shoulder blade
HEM = 0.03  # metres that long hair keeps from the floor
Points = Float[np.ndarray, "2469 3"]  # the vertices, then the 43 joints, in metres
Shape = Float[np.ndarray, "shape"]  # β, then the named controls


def principal_components(examples: Float[np.ndarray, "example *size"]) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and one fewer principal components than examples, each one standard deviation long.

    The eigenvectors come from the small example-by-example matrix, not the huge covariance.
    """
    mean = examples.mean(0)
    centred = (examples - mean).reshape(len(examples), -1)
    vectors = np.linalg.eigh(centred @ centred.T)[1][:, :0:-1]
    vectors = vectors * np.sign(vectors[abs(vectors).argmax(0), range(len(examples) - 1)])
    components = vectors.T @ centred / (len(examples) - 1) ** 0.5
    return mean, components.reshape(-1, *mean.shape)


@dataclass(frozen=True, eq=False)
class Body:
    """Joints are stored after the vertices as 43 more points, so they move with the shape."""

    template: Points  # the mean shape, with the root joint at the origin
    directions: Float[np.ndarray, "shape 2469 3"]  # metres for one unit of each shape parameter
    faces: Int[np.ndarray, "4848 3"]
    weights: Float[np.ndarray, "2469 43"]  # w of Eq. 5, at most four to a point
    parts: Int[np.ndarray, "4848"]  # an index into PARTS
    uv: Float[np.ndarray, "4848 3 2"]  # of each face's corners; v runs down the atlas
    mirror: Int[np.ndarray, "2469"]  # each point's twin on the other side
    examples: Float[np.ndarray, "example 2469 3"]  # the shapes that the PCA was built from

    kept_once = True  # see `one_copy`

    @staticmethod
    def load(path: Path | str | None = None) -> Body:
        """A body file, or else the shipped body."""
        if path is None:
            return _shipped()
        arrays, _ = load_arrays(Path(path), "body")
        added, _ = load_arrays(ASSETS / "controls.npz", "controls")
        with reading(path, "an RGBT-Dog body file"):
            arrays["directions"] = np.concatenate([arrays["directions"], [added[name] for name in ADDED_CONTROLS]])
            return one_copy(Body(**{k: v.astype(float) if v.dtype.kind == "f" else v for k, v in arrays.items()}))

    def save(self, path: Path) -> None:
        """Write an npz file, in single precision."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)} | {
            "directions": self._own_directions
        }
        save_arrays(path, "body", {k: v.astype("f4") if v.dtype.kind == "f" else v for k, v in arrays.items()})

    @property
    def _own_directions(self) -> Float[np.ndarray, "own 2469 3"]:
        return self.directions[: -len(ADDED_CONTROLS)]

    @cached_property
    def hash(self) -> str:
        """Of all that gives parameters a meaning on this body alone. Stored files name their body by it."""
        return fingerprint(self.faces, *(a.astype("f4") for a in (self.template, self._own_directions, self.weights)))

    def __reduce__(self) -> tuple:
        """Between processes, the shipped body travels by name."""
        if self is Body.load():
            return Body.load, ()
        return _unpickled, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_beta(self) -> int:
        """How many principal components it has."""
        return len(self.directions) - len(CONTROLS)

    def shape(self, beta: Sequence[float] | np.ndarray | None = None, **controls: float) -> Shape:
        """A shape vector from β, in standard deviations, and named controls such as `leg_length=-2`."""
        for name in controls:
            one_of("control", name, CONTROLS)
        beta = np.zeros(self.n_beta) if beta is None else checked("beta", beta, self.n_beta)
        return np.append(beta, checked("controls", [controls.get(name, 0) for name in CONTROLS], None))

    def completed(self, shape: Sequence[float] | np.ndarray) -> Shape:
        """A checked shape vector. One that ends before ADDED_CONTROLS, as version 1's do, has none of them."""
        shape = checked("shape", shape, None)
        if len(shape) == len(self._own_directions):
            return np.append(shape, np.zeros(len(ADDED_CONTROLS)))
        return checked("shape", shape, len(self.directions))

    @cached_property
    def amounts(self) -> Float[np.ndarray, "control shape"]:
        """How much of each control one unit of each shape parameter amounts to. β is only a mix of them."""
        flat = self.directions.reshape(len(self.directions), -1).T
        return np.linalg.lstsq(flat[:, self.n_beta :], flat, rcond=None)[0]

    def of_controls(self, amounts: Float[np.ndarray, "control"]) -> Shape:
        """The shape vector with these amounts of CONTROLS, and no β."""
        return np.append(np.zeros(self.n_beta), amounts)

    def shaped(self, shape: Shape) -> Points:
        """The rest pose of this shape."""
        return self.template + np.tensordot(self.completed(shape), self.directions, 1)

    @cached_property
    def example_shapes(self) -> Float[np.ndarray, "example shape"]:
        """The shape vector of each of `examples`."""
        basis = self.directions[: self.n_beta].reshape(self.n_beta, -1).T
        offsets = (self.examples - self.template).reshape(len(self.examples), -1).T
        return np.stack([self.shape(beta) for beta in np.linalg.lstsq(basis, offsets, rcond=None)[0].T])

    def breed(self, name: str) -> Shape:
        """The shape in this space that is nearest to an authored build."""
        one_of("breed", name, BREEDS)
        shipped, index = Body.load(), list(BREEDS).index(name)
        if self is shipped:
            return self.example_shapes[index].copy()
        basis = self.directions.reshape(len(self.directions), -1).T
        return np.linalg.lstsq(basis, (shipped.examples[index] - self.template).ravel(), rcond=1e-4)[0]

    @cached_property
    def withers(self) -> int:
        """The vertex on top of the shoulders, on the midline."""
        above = self.template[N_VERTICES + J["LeftShoulder"]] * [1, 0, 1] + WITHERS_FROM_SHOULDER
        distance = np.linalg.norm((self.template[:N_VERTICES] - above) * [1, 100, 1], axis=1)
        return int(distance.argmin())

    @cached_property
    def corners(self) -> sparse.csr_matrix:
        """A vertex-by-face matrix, with a 1 where the vertex is a corner of the face."""
        faces = np.repeat(np.arange(len(self.faces)), 3)
        return sparse.csr_matrix((np.ones(len(faces)), (self.faces.ravel(), faces)))

    @cached_property
    def soles(self) -> Int[np.ndarray, "vertex"]:
        """The vertices of the four paws."""
        return np.unique(self.faces[np.isin(self.parts, part_ids("paw"))])

    def height(self, shape: Shape) -> float:
        """From the floor to the withers when standing, in metres at scale 1."""
        points = self.shaped(shape)
        return float(points[self.withers, 2] - points[self.soles, 2].min())

    def groomed(self, shape: Shape) -> Shape:
        """With a plume in place of a thick `coat_tail`, which creases; and with no hair that sweeps the floor."""
        thickness = max((self.amounts @ shape)[CONTROLS.index("coat_tail")], 0)
        shape = shape + thickness * self.shape(None, coat_tail=-1, coat_plume=1)
        hanging = self.shape(None, coat_skirt=1, coat_bib=1) * shape.clip(0)
        for cut in np.linspace(0, 1, 11):
            points = self.shaped(shape - cut * hanging)
            if points[self.faces[self.parts == PARTS.index("torso")], 2].min() > points[self.soles, 2].min() + HEM:
                break
        return shape - cut * hanging

    def with_shapes(self, meshes: Sequence[Path]) -> Body:
        """This body with the PCA of your own OBJ meshes, which have its topology and axes, and stand as it does.

        Their sizes, and the way that they carry their ears and tails, are taken out first.
        """
        from rgbtdog_lib.body.unposing import at_rest  # which builds on this class

        if len(meshes) < 2:
            raise InputError(f"meshes: expected at least 2, got {len(meshes)}")
        # Joints follow the vertices around them, by weights that keep to the shipped shape space.
        shapes = np.concatenate([self.template[None], self.directions]).transpose(1, 0, 2)
        known = shapes.reshape(len(shapes), -1)
        known = np.column_stack([known, np.ones(len(known))])
        regressor = known[N_VERTICES:] @ np.linalg.pinv(known[:N_VERTICES], rcond=1e-4)
        vertices = np.stack([at_rest(self._read_obj(Path(mesh)), self) for mesh in meshes])
        examples = np.concatenate([vertices, regressor @ vertices], 1)
        examples -= examples[:, N_VERTICES, None]
        mean, components = principal_components(examples)
        directions = np.concatenate([components, self.directions[self.n_beta :]])
        return replace(self, template=mean, directions=directions, examples=examples)

    def _read_obj(self, path: Path) -> Float[np.ndarray, "2426 3"]:
        rows = [line.split() for line in read_text(path).splitlines()]
        with reading(path, "an OBJ mesh"):
            vertices = [row[1:4] for row in rows if row[:1] == ["v"]]
            faces = [[int(c.split("/")[0]) - 1 for c in row[1:]] for row in rows if row[:1] == ["f"]]
        if sorted(map(sorted, faces)) != sorted(map(sorted, self.faces.tolist())):
            raise InputError(f"{path}: expected the 4,848 faces of the template, got another topology")
        return checked(f"{path}: vertices", vertices, N_VERTICES, 3)


@cache
def _shipped() -> Body:
    return Body.load(ASSETS / "body.npz")


def _unpickled(*arrays: np.ndarray) -> Body:
    return one_copy(Body(*arrays))
