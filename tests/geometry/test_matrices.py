"""expm and logm against SciPy, and the small linear maps."""

import numpy as np
import pytest
import scipy.linalg
import torch
from torch.autograd import gradcheck, gradgradcheck

from gmm_torch.errors import InputError
from gmm_torch.geometry import expm, logm, logm_ex, symmetric_to_vector, transform_points, vector_to_symmetric

MANY = 300  # more than expm hands to torch's own
TOLERANCES = {torch.float32: 2e-5, torch.float64: 1e-11}
ALGEBRA = {
    "zero": [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
    "translation in pixels": [[0, 0, 1900], [0, 0, -700], [0, 0, 0]],
    "shear": [[0, 10, 0], [0, 0, 0], [0, 0, 0]],
    "jordan block": [[0.5, 1, 0], [0, 0.5, 1], [0, 0, 0.5]],
    "nearly a half turn": [[0, -3.1, 2], [3.1, 0, 1], [0, 0, 0]],
    "zoom": [[5, 0, 0], [0, 5, 0], [0, 0, 0]],
    "stretch": [[4, 0, 0], [0, -4, 0], [0, 0, 0]],
    "camera in pixels": [[0.1, -0.4, 800], [0.3, 0.2, -300], [1e-4, -2e-4, -0.3]],
}


def relative_error(found, expected):
    expected = torch.as_tensor(np.asarray(expected))
    return ((found - expected).norm(dim=(-2, -1)) / expected.norm(dim=(-2, -1)).clamp_min(1)).max()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("size", [1e-6, 0.3, 2])
@pytest.mark.parametrize("count", [3, MANY])
def test_expm_matches_scipy(dtype, size, count):
    x = size * torch.randn(count, 3, 3, dtype=dtype)
    assert expm(x).dtype == dtype
    assert relative_error(expm(x), scipy.linalg.expm(x.double().numpy())) < TOLERANCES[dtype]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("size", [1e-6, 0.3, 1.5])
def test_logm_matches_scipy(dtype, size):
    g = (torch.eye(3) + size * torch.randn(60, 3, 3)).to(dtype)
    log, exists = logm_ex(g)
    values = np.linalg.eigvals(g.double().numpy())
    assert exists.tolist() == (~((values.imag == 0) & (values.real <= 0)).any(1)).tolist()
    expected = [scipy.linalg.logm(each).real for each in g[exists].double().numpy()]
    assert relative_error(log[exists], expected) < TOLERANCES[dtype]
    assert not log[~exists].any()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", ALGEBRA)
def test_hard_transforms_go_both_ways(name, dtype):
    x = np.array(ALGEBRA[name], dtype=float)
    g = scipy.linalg.expm(x)
    assert relative_error(expm(torch.tensor(x, dtype=dtype).expand(MANY, 3, 3)), g) < TOLERANCES[dtype]
    assert relative_error(logm(torch.tensor(g, dtype=dtype)), x) < TOLERANCES[dtype]


@pytest.mark.parametrize("diagonal", [[-2, -0.5, 1], [-1, 1, 1], [-1, -1, 1], [0, 1, 1], [np.nan, 1, 1]])
def test_logm_says_when_there_is_none_and_spares_the_others(diagonal):
    g = torch.stack([2 * torch.eye(3), torch.diag(torch.tensor(diagonal).float())]).requires_grad_()
    with pytest.raises(InputError, match=r"index \(1,\) has no real principal logarithm"):
        logm(g)
    logm_ex(g)[0].sum().backward()
    torch.testing.assert_close(g.grad, torch.stack([torch.full((3, 3), 0.5), torch.zeros(3, 3)]))


def test_half_turns_are_refused_in_any_frame_and_at_any_zoom_but_near_ones_are_not():
    frames = expm(0.5 * torch.randn(2000, 3, 3, dtype=torch.float64))
    zoom = torch.randn(2000, 1, 1).double() * torch.diag(frames.new_tensor([1, 1, 0]))
    turn = frames.new_tensor([[0, -1, 0], [1, 0, 0], [0, 0, 0]])
    assert not logm_ex(frames @ expm(zoom + np.pi * turn) @ frames.inverse())[1].any()
    x = frames @ (zoom + (np.pi - 1e-3) * turn) @ frames.inverse()
    assert relative_error(logm(expm(x)), x) < 1e-4


@pytest.mark.parametrize("name", ["zero", "shear", "jordan block", "nearly a half turn"])
def test_first_and_second_derivatives(name):
    x = torch.tensor(ALGEBRA[name], dtype=torch.float64)
    for function, at in ((lambda x: expm(x.expand(MANY, 3, 3))[0], x), (logm, expm(x))):
        assert gradcheck(function, at.clone().requires_grad_())
        assert gradgradcheck(function, at.clone().requires_grad_(), fast_mode=True)


def test_float32_gradient_of_expm_matches_scipy():
    x, direction = torch.randn(2, MANY, 3, 3)
    (found,) = torch.autograd.grad(expm(x.requires_grad_()), x, direction)
    pairs = zip(x.detach().mT.double().numpy(), direction.double().numpy(), strict=True)
    assert relative_error(found, [scipy.linalg.expm_frechet(*pair)[1] for pair in pairs]) < 2e-5


@pytest.mark.parametrize("function", [expm, logm])
def test_any_batch_shape_and_layout(function):
    x = torch.eye(3) + 0.1 * torch.randn(2, 20_000, 3, 3)
    torch.testing.assert_close(function(x.mT)[1, -2:].mT, function(x[1, -2:]))
    assert function(x[:, :0]).shape == (2, 0, 3, 3)
    with pytest.raises(InputError, match=r"\(\.\.\., 3, 3\)"):
        function(torch.eye(2))


def test_vectorisation_is_an_isometry_with_an_inverse():
    a, b = (each + each.mT for each in torch.randn(2, 4, 10, 10))
    with torch.device("meta"):
        u, v = symmetric_to_vector(a), symmetric_to_vector(b)
        back = vector_to_symmetric(u)
    assert u.shape == (4, 55)
    torch.testing.assert_close((u * v).sum(-1), (a * b).sum((1, 2)))
    torch.testing.assert_close(back, a)
    with pytest.raises(InputError, match="54 entries"):
        vector_to_symmetric(u[:, 1:])


def test_each_matrix_maps_its_own_points_at_any_scale():
    h, xy = torch.eye(3) + 0.05 * torch.randn(2, 5, 3, 3), torch.randn(2, 1, 4, 6, 2)
    x, y, depth = h[1, 3] @ torch.cat([xy[1, 0, 2, 5], torch.ones(1)])
    torch.testing.assert_close(transform_points(-7 * h, xy)[1, 3, 2, 5], torch.stack([x, y]) / depth)
    horizon = torch.tensor([[1.0, 0, 0], [0, 1, 0], [1, 0, -1]])
    assert transform_points(horizon, torch.ones(2)).isfinite().all()
