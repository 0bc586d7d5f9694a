import numpy as np
import pytest
import torch
from scipy.special import ive

from gmm_torch import InputError
from gmm_torch.alignment import AlignmentManifold, particle_filter
from gmm_torch.alignment.particles import langevin_cosines
from gmm_torch.geometry import MatrixGroup, Sphere, expm, geoopt


def rayleigh(problems=3, size=8):
    """Costs on the sphere whose minima are the least eigenvalues, and first particles."""
    matrices = torch.randn(problems, size, size, dtype=torch.float64)
    matrices = matrices + matrices.mT
    start = Sphere().projx(torch.randn(problems, 100, size, dtype=torch.float64))
    return matrices, lambda x: ((x @ matrices) * x).sum(-1), start


@pytest.mark.parametrize("proposal", ["sis", "sg-sis"])
def test_finds_the_least_eigenvalue_and_keeps_the_best_particle(proposal):
    matrices, cost, start = rayleigh()
    found = particle_filter(cost, Sphere(), start, proposal=proposal, iterations=40, step=1.0)
    assert (found.cost - torch.linalg.eigvalsh(matrices)[:, 0]).max() < 0.02
    assert Sphere().check_point_on_manifold(found.point)
    assert found.curve.shape == (3, 41) and (found.curve.diff() <= 0).all()
    torch.testing.assert_close(cost(found.point[:, None])[:, 0], found.cost)


def test_sg_sis_needs_fewer_iterations_than_sis():
    _, cost, start = rayleigh(6, 30)
    sis, sg_sis = (particle_filter(cost, Sphere(), start, proposal=p, step=1.0) for p in ("sis", "sg-sis"))
    assert (sg_sis.curve[:, 8] < sis.curve[:, 20]).all()


@pytest.mark.parametrize("manifold", [Sphere(), MatrixGroup("homography"), geoopt.EuclideanStiefel()])
def test_finite_differences_lead_where_autograd_does(manifold):
    start = manifold.projx(torch.eye(3) + 0.3 * torch.randn(2, 20, 3, 3)).double()
    start = start.flatten(2) / 3**0.5 if isinstance(manifold, Sphere) else start
    start = manifold.projx(start[..., :2] if isinstance(manifold, geoopt.Stiefel) else start)

    def cost(x):
        return (x - 0.4).square().flatten(2).cumsum(-1).sum(-1)

    exact, numerical = (
        particle_filter(each, manifold, start, iterations=3) for each in (cost, lambda x: cost(x.detach()))
    )
    torch.testing.assert_close(numerical.point, exact.point, atol=1e-5, rtol=0)


def test_an_answer_depends_neither_on_the_batch_nor_on_the_chunks():
    matrices, cost, start = rayleigh()
    alone = particle_filter(
        lambda x: ((x @ matrices[1]) * x).sum(-1), Sphere(), start[1:2], iterations=5, chunk=7
    )
    torch.testing.assert_close(alone.point[0], particle_filter(cost, Sphere(), start, iterations=5).point[1])


def test_particles_without_a_cost_die_out():
    found = particle_filter(lambda x: (x[..., 0].sqrt() - 1) ** 2, geoopt.Euclidean(1), torch.randn(1, 50, 1))
    assert abs(found.point.item() - 1) < 0.01


@pytest.mark.parametrize(("dimension", "concentration"), [(1, 0.7), (2, 4), (3, 1), (30, 60)])
def test_langevin_cosines_have_the_mean_that_bessel_functions_give(dimension, concentration):
    cosines = langevin_cosines(dimension, concentration, torch.empty(5000), torch.Generator().manual_seed(0))
    expected = ive(dimension / 2, concentration) / ive(dimension / 2 - 1, concentration)
    assert abs(cosines.mean() - expected) < 4 * cosines.std() / np.sqrt(5000)


def test_refusals_name_the_argument():
    _, cost, start = rayleigh()
    with pytest.raises(InputError, match="proposal"):
        particle_filter(cost, Sphere(), start, proposal="newton")
    with pytest.raises(InputError, match="particles"):
        particle_filter(cost, Sphere(), start[0])


@pytest.mark.parametrize("knots", [1, 6])
@pytest.mark.parametrize("space", ["rigid", "similarity", "affine", "homography", "fundamental"])
def test_the_manifold_holds_its_points_and_its_steps(space, knots):
    manifold, clock = AlignmentManifold(space, knots), 0.3 * torch.randn(5, 1 + knots, dtype=torch.float64)
    if space == "fundamental":
        matrix = torch.randn(5, 3, 2, dtype=torch.float64) @ torch.randn(5, 2, 3, dtype=torch.float64)
        matrix = matrix / torch.linalg.matrix_norm(matrix, keepdim=True)
    else:
        group = MatrixGroup(space)
        matrix = expm(group.hat(torch.randn(5, group.dim, dtype=torch.float64)))
    point = manifold.join(matrix, clock)
    torch.testing.assert_close(manifold.split(point), (matrix, clock))
    moved = manifold.expmap(point, manifold.proju(point, 0.2 * torch.randn_like(point)))
    assert manifold.check_point_on_manifold(moved)
