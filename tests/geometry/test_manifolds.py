"""The laws that every manifold obeys, in both floating types."""

import math
import subprocess
import sys

import pytest
import torch
from torch.autograd import gradcheck

from gmm_torch.errors import InputError
from gmm_torch.geometry import MatrixGroup, Sphere, geoopt, karcher_mean

KINDS = ["rigid", "similarity", "affine", "homography"]


class Space:
    """A manifold with seeded points and tangents of one floating type."""

    def __init__(self, name, dtype):
        self.manifold = MatrixGroup(name) if name in KINDS else Sphere()
        self.shape = (3, 3) if name in KINDS else (int(name.removeprefix("sphere")),)
        self.dtype, self.tolerance = dtype, 2e-5 if dtype == torch.float32 else 1e-11

    def points(self, *batch):
        return self.manifold.random(*batch, *self.shape, dtype=self.dtype, device="cpu").data

    def tangents(self, x, length=0.7):
        u = self.manifold.proju(x, torch.randn_like(x))
        return length * u / self.manifold.norm(x, u, keepdim=True)

    def around(self, x, count):
        x = x.unsqueeze(-len(self.shape) - 1)
        x = x.repeat_interleave(count, -len(self.shape) - 1)
        return self.manifold.expmap(x, self.tangents(x, 0.4))

    def same(self, a, b):
        torch.testing.assert_close(a, b, atol=self.tolerance, rtol=self.tolerance)


NAMES = ["sphere3", "sphere55", *KINDS]


@pytest.fixture(params=[(name, dtype) for name in NAMES for dtype in (torch.float32, torch.float64)], ids=str)
def space(request):
    return Space(*request.param)


@pytest.fixture(params=["sphere3", *KINDS])
def exact(request):
    return Space(request.param, torch.float64)


def test_exp_lands_on_the_manifold_and_log_undoes_it(space):
    manifold, x = space.manifold, space.points(200)
    u = space.tangents(x)
    y = manifold.expmap(x, u)
    manifold.assert_check_point_on_manifold(y)
    manifold.assert_check_vector_on_tangent(x, manifold.logmap(x, y))
    space.same(manifold.logmap(x, y), u)
    space.same(manifold.dist(x, y), manifold.norm(x, u))
    space.same(manifold.retr(x, 1e-6 * u), manifold.expmap(x, 1e-6 * u))


def test_exp_undoes_log_and_distance_is_symmetric(space):
    manifold, x, y = space.manifold, space.points(30), space.points(30)
    space.same(manifold.expmap(x, manifold.logmap(x, y)), y)
    space.same(manifold.dist(x, y), manifold.dist(y, x))
    space.same(manifold.dist2(x, y), manifold.dist(x, y) ** 2)
    space.same(manifold.dist(x, x), x.new_zeros(30))


def test_transport_keeps_tangents_and_their_products(space):
    manifold, x, y = space.manifold, space.points(30), space.points(30)
    u, v = space.tangents(x), space.tangents(x)
    moved = manifold.transp(x, y, u)
    manifold.assert_check_vector_on_tangent(y, moved)
    space.same(manifold.inner(y, moved, manifold.transp(x, y, v)), manifold.inner(x, u, v))
    space.same(manifold.transp(x, y, manifold.logmap(x, y)), -manifold.logmap(y, x))


def test_broadcast_batches_equal_loops(space):
    manifold, x, y = space.manifold, space.points(2, 1), space.points(3)
    for operation in (manifold.logmap, manifold.dist):
        looped = torch.stack([torch.stack([operation(a[0], b) for b in y]) for a in x])
        space.same(operation(x, y), looped)
    assert manifold.logmap(x[:0], y).shape == (0, 3, *space.shape)


@pytest.mark.parametrize("length", [0, 1e-7, 0.7])
def test_gradients_match_finite_differences_down_to_equal_points(exact, length):
    manifold, x = exact.manifold, exact.points(2)
    u = exact.tangents(x, length)
    y = manifold.expmap(x, u)

    def maps(x, y, u):
        x, y = manifold.projx(x), manifold.projx(y)
        u = manifold.proju(x, u)
        return manifold.expmap(x, u), manifold.logmap(x, y), manifold.dist2(x, y), manifold.transp(x, y, u)

    assert gradcheck(maps, [each.clone().requires_grad_() for each in (x, y, u)], fast_mode=True)


def test_riemannian_gradient_gives_the_slope_along_any_tangent(exact):
    manifold, x = exact.manifold, exact.points()
    u, direction = exact.tangents(x), torch.randn_like(x)
    slope = (direction * (manifold.expmap(x, 1e-6 * u) - manifold.expmap(x, -1e-6 * u))).sum() / 2e-6
    assert manifold.inner(x, manifold.egrad2rgrad(x, direction), u).item() == pytest.approx(
        slope.item(), abs=1e-8
    )


@pytest.mark.parametrize("optimiser", [geoopt.optim.RiemannianSGD, geoopt.optim.RiemannianAdam])
def test_riemannian_optimisers_reach_a_target_on_the_manifold(space, optimiser):
    manifold, target = space.manifold, space.points(3)
    x = geoopt.ManifoldParameter(manifold.expmap(target, space.tangents(target)), manifold)
    descent = optimiser([x], lr=0.08, stabilize=10)
    for _ in range(90):
        descent.zero_grad()
        (x - target).square().sum().backward()
        descent.step()
    manifold.assert_check_point_on_manifold(x)
    assert manifold.dist(x, target).max() < 0.05


def test_mean_balances_its_points_and_ignores_those_without_weight(space):
    manifold, points = space.manifold, space.around(space.points(4), 6)
    weights = torch.rand(4, 6, dtype=space.dtype)
    mean = karcher_mean(manifold, points, 5 * weights)
    pull = torch.einsum("nk,nk...->n...", weights, manifold.logmap(mean[:, None], points))
    space.same(pull, torch.zeros_like(pull))
    padded = torch.cat([points, -points[:, :1]], 1), torch.nn.functional.pad(weights, (0, 1))
    space.same(karcher_mean(manifold, *padded), mean)
    space.same(karcher_mean(manifold, points[:, :1]), points[:, 0])


def test_mean_of_two_points_divides_their_geodesic(space):
    manifold, pair = space.manifold, space.around(space.points(), 2)
    means = karcher_mean(manifold, pair, torch.tensor([[3.0, 1], [1, 1]]))
    for mean, share in zip(means, (0.25, 0.5), strict=True):
        space.same(mean, manifold.expmap(pair[0], share * manifold.logmap(*pair)))


@pytest.mark.parametrize("equal", [False, True])
def test_mean_has_gradients(exact, equal):
    manifold, points = exact.manifold, exact.around(exact.points(), 3)
    points = points[[0, 0, 0]] if equal else points
    inputs = points.requires_grad_(), torch.tensor([1.0, 2, 3], dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x, w: karcher_mean(manifold, manifold.projx(x), w, 12), inputs, fast_mode=True)


def test_mean_says_what_went_wrong():
    points = Sphere().random(40, 3).data
    with pytest.warns(RuntimeWarning, match="still moved"):
        karcher_mean(Sphere(), points, steps=1)
    for weights in (torch.zeros(40), -torch.ones(40), torch.ones(39), torch.full((40,), torch.nan)):
        with pytest.raises(InputError, match="weights"):
            karcher_mean(Sphere(), points, weights)
    with pytest.raises(InputError, match="points"):
        karcher_mean(Sphere(), points[:0])
    with pytest.raises(InputError, match="points"):
        karcher_mean(Sphere(), points * torch.nan)


def test_no_tensor_is_made_off_the_inputs_device(space):
    manifold, x, y = space.manifold, space.points(200), space.points(200)
    points = space.around(x[0], 4)
    with torch.device("meta"):
        results = manifold.retr(x, manifold.logmap(x, y)), manifold.dist(x, y), karcher_mean(manifold, points)
    assert {(each.device.type, each.dtype) for each in results} == {("cpu", space.dtype)}


@pytest.mark.parametrize("angle", [1e-6, 1e-4, 1e-2, 3.0, 3.14, 3.1415])
def test_sphere_is_accurate_in_float32_near_equal_and_opposite_points(angle):
    turn = torch.tensor(angle, dtype=torch.float64)
    x, y = torch.tensor([1.0, 0, 0]), torch.stack([turn.cos(), turn.sin(), 0 * turn]).float().requires_grad_()
    distance = Sphere().dist(x, y)
    assert distance.item() == pytest.approx(angle, rel=1e-6)
    assert Sphere().logmap(x, y).tolist() == pytest.approx([0, angle, 0], rel=1e-6)
    slope = Sphere().egrad2rgrad(y, torch.autograd.grad(distance, y)[0])
    assert slope.tolist() == pytest.approx([-math.sin(angle), math.cos(angle), 0], abs=1e-5)


def test_opposite_points_are_joined_by_some_half_circle():
    sphere, x = Sphere(), Sphere().random(20, 4).data
    torch.testing.assert_close(sphere.expmap(x, sphere.logmap(x, -x)), -x)
    torch.testing.assert_close(sphere.dist(x, sphere.geodesic(0.25, x, -x)), torch.full((20,), torch.pi / 4))


def test_groups_are_left_invariant_and_say_where_no_logarithm_exists():
    space = Space("homography", torch.float64)
    group, (g, x, y) = space.manifold, space.points(3, 10)
    space.same(group.dist(g @ x, g @ y), group.dist(x, y))
    space.same(group.projx(-3 * x), x)
    flipped = x @ torch.diag(x.new_tensor([-2, -0.5, 1]))
    assert group.dist(x, flipped).isinf().all()
    assert group.dist2(x, flipped).isinf().all()
    with pytest.raises(InputError, match="no real principal logarithm"):
        group.logmap(x, flipped)
    assert not MatrixGroup("affine").check_point_on_manifold(x)
    with pytest.raises(InputError, match="rigid"):
        MatrixGroup("euclidean")


def test_users_see_none_of_geoopts_warnings():
    code = "from gmm_torch.geometry import Sphere"
    assert (
        subprocess.run([sys.executable, "-Walways", "-c", code], capture_output=True, check=True).stderr
        == b""
    )
