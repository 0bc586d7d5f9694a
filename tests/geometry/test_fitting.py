import numpy as np
import pytest
import torch
from scipy.optimize import least_squares

from gmm_torch.geometry import MatrixGroup, expm, transform_points
from gmm_torch.geometry.fitting import fit_transform, generator_flows, refine_transform

KINDS = ["rigid", "similarity", "affine", "homography"]


def planted(kind, count=5, points=30, noise=0.0):
    torch.manual_seed(0)
    group = MatrixGroup(kind)
    h = expm(group.hat(0.2 * torch.randn(count, group.dim, dtype=torch.float64)))
    source = torch.rand(count, points, 2, dtype=torch.float64) - 0.5
    return h, 300 * source + 900, 300 * (transform_points(h, source) + noise * torch.randn_like(source)) - 50


@pytest.mark.parametrize("kind", KINDS)
def test_direct_fit_is_exact_and_ignores_points_of_weight_zero(kind):
    _, source, target = planted(kind)
    weights = (torch.arange(30) >= 5).double()
    h = fit_transform(source, target + 99 * (1 - weights[:, None]), weights, kind)
    torch.testing.assert_close(transform_points(h, source), target, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_refinement_reaches_the_least_squares_optimum_of_scipy(kind):
    _, source, target = planted(kind, count=1, noise=0.03)
    weights, group = torch.rand(1, 30, dtype=torch.float64), MatrixGroup(kind)
    start = fit_transform(source[:, :6], target[:, :6], kind=kind)

    def errors(h):
        return (weights.sqrt()[..., None] * (transform_points(h, source) - target)).flatten().numpy()

    oracle = least_squares(
        lambda u: errors(expm(group.hat(torch.tensor(u))) @ start), np.zeros(group.dim), x_scale="jac"
    )
    found = errors(refine_transform(start, source, target, weights, kind, steps=8))
    assert found @ found == pytest.approx(2 * oracle.cost, rel=1e-5)


def test_a_reach_resists_wrong_matches():
    _, source, target = planted("homography")
    wrong = target + 150 * (torch.arange(30) < 4)[:, None]
    h = refine_transform(fit_transform(source, wrong, kind="affine"), source, wrong, steps=20, reach=2.0)
    assert (transform_points(h, source) - target).norm(dim=-1).mean() < 0.1


def test_flows_are_the_derivatives_of_the_action():
    group, points = MatrixGroup(), torch.randn(7, 2, dtype=torch.float64)
    slope = torch.autograd.functional.jacobian(
        lambda u: transform_points(expm(group.hat(u)), points), points.new_zeros(8)
    )
    torch.testing.assert_close(generator_flows(group.basis(points), *points.T), slope.permute(2, 1, 0))


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_are_right(kind):
    _, source, target = planted(kind, count=1, points=6, noise=0.02)
    inputs = [each.requires_grad_() for each in (source / 300, target / 300, torch.rand(1, 6).double() + 0.1)]
    assert torch.autograd.gradcheck(lambda *a: refine_transform(fit_transform(*a, kind), *a, kind), inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_points_that_decide_nothing_give_a_finite_transform(kind):
    line = torch.linspace(0, 1, 5)[:, None] * torch.tensor([3.0, 4.0])
    source = torch.stack([line, 0 * line + 7, line])
    weights = torch.tensor([[1.0], [1.0], [0.0]]).expand(3, 5)
    h = refine_transform(fit_transform(source, source + 2, weights, kind), source, source + 2, weights, kind)
    assert h.isfinite().all()
    torch.testing.assert_close(transform_points(h, source)[:2], source[:2] + 2, atol=1e-3, rtol=0)
