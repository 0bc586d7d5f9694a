"""The density on the sphere, against reference values computed at 35 digits and against SciPy."""

import numpy as np
import pytest
import scipy.integrate
import scipy.stats
import torch
from torch.autograd import gradcheck

from gmm_torch.geometry import Sphere, SphereNormal
from gmm_torch.geometry.normal import SCALE_RANGE, fit_scale, log_normaliser, mean_square_distance

# n, scale, log z, mean squared distance
REFERENCE = [
    (2, 0.001, -11.9776338248883, 1.99999933333338e-6),
    (2, 1.0, 1.51673429376898, 1.38861787472519),
    (54, 0.02, -161.816831175363, 0.0214482074233906),
    (54, 0.1, -79.1754869581722, 0.456652848765571),
    (209, 1.0, -262.599015978180, 2.44871978512302),
    (2079, 0.001, -12451.4698421004, 0.00207756074337855),
    (2079, 0.1, -5108.82465630398, 2.24693509918865),
]


def check_row(n, scale, log_z, mean_square):
    scale = torch.tensor(scale, dtype=torch.float64, requires_grad=True)
    found = log_normaliser(n, scale)
    assert found.item() == pytest.approx(log_z, rel=1e-12)
    assert mean_square_distance(n, scale).item() == pytest.approx(mean_square, rel=1e-10)
    assert (scale**3 * torch.autograd.grad(found, scale)[0]).item() == pytest.approx(mean_square, rel=1e-10)
    assert fit_scale(n, scale.new_tensor(mean_square)).item() == pytest.approx(scale.item(), rel=1e-8)
    assert log_normaliser(n, scale.float()).item() == pytest.approx(log_z, rel=1e-6)


@pytest.mark.parametrize("row", REFERENCE)
def test_normaliser_its_slope_and_the_fitted_scale_match_the_reference(row):
    check_row(*row)


def test_the_whole_reference_table(shared):
    for n, *row in np.loadtxt(shared / "papers/sphere_normaliser.csv", delimiter=",", skiprows=1):
        check_row(int(n), *row)


@pytest.mark.parametrize("scale", [0.05, 1, 30])
def test_density_on_the_circle_integrates_to_one(scale):
    angles = torch.linspace(-np.pi, np.pi, 4001, dtype=torch.float64)
    density = SphereNormal(angles.new_tensor([1, 0]), scale)
    values = density.log_prob(torch.stack([angles.cos(), angles.sin()], -1)).exp()
    assert torch.trapezoid(values, angles).item() == pytest.approx(1)


@pytest.mark.parametrize("n", [1, 2, 54])
def test_samples_follow_the_density(n):
    loc, scales = Sphere().random(n + 1).data, torch.tensor([0.01, 0.2, 5])
    density = SphereNormal(loc, scales)
    samples = density.sample((4000,))
    Sphere().assert_check_point_on_manifold(samples)
    grid = np.linspace(0, np.pi, 20_001)
    for scale, distances in zip(scales.tolist(), Sphere().dist(loc, samples).T, strict=True):
        mass = scipy.integrate.cumulative_trapezoid(
            np.exp(-((grid / scale) ** 2) / 2) * np.sin(grid) ** (n - 1)
        )
        shares = np.interp(distances, grid[1:], mass / mass[-1])
        assert scipy.stats.kstest(shares, "uniform").pvalue > 1e-3
    directions = torch.nn.functional.normalize(Sphere().logmap(loc, samples), dim=-1)
    assert directions.mean(0).norm(dim=-1).max() < 0.06
    torch.testing.assert_close(-density.log_prob(samples).mean(0), density.entropy(), atol=0.3, rtol=0)


def test_fit_recovers_a_density_for_each_row_of_weights():
    truth = SphereNormal(Sphere().random(2, 55).data, torch.tensor([0.02, 0.1]))
    points, weights = truth.sample((500,)).flatten(0, 1), torch.eye(2).repeat(1, 500)
    with torch.device("meta"):
        found = SphereNormal.fit(points, weights)
        assert found.expand((3, 2)).sample().is_cpu
    assert Sphere().dist(found.loc, truth.loc).max() < 0.05
    torch.testing.assert_close(found.scale, truth.scale, rtol=0.02, atol=0)


def test_equal_points_and_points_wider_than_uniform_have_a_density():
    assert fit_scale(9, torch.tensor([0.0, 9.0])).tolist() == pytest.approx(SCALE_RANGE)
    point = Sphere().random(10).data
    assert SphereNormal.fit(point.expand(3, -1)).log_prob(point).isfinite()


def test_gradients_reach_location_scale_and_value():
    loc, value = Sphere().random(2, 5, dtype=torch.float64).data
    scale = loc.new_tensor(0.3)

    def density(loc, scale, value):
        return SphereNormal(loc, scale).log_prob(value), fit_scale(4, scale)

    for at in (value, loc):
        assert gradcheck(density, [each.clone().requires_grad_() for each in (loc, scale, at)])
