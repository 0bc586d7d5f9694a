"""Batched assignment against SciPy."""

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment

from gmm_torch.errors import InputError
from gmm_torch.kernels import assign

COSTS = {
    "uniform": lambda *shape: torch.rand(shape),
    "signed doubles": lambda *shape: torch.randn(shape, dtype=torch.float64),
    "ties": lambda *shape: torch.randint(3, shape),
    "equal": lambda *shape: torch.zeros(shape),
    "all want one column": lambda *shape: torch.rand(*shape[:-1], 1) * torch.arange(shape[-1]),
    "huge": lambda *shape: 3e38 * torch.rand(shape),
    "far from zero": lambda *shape: 1e9 + torch.rand(shape, dtype=torch.float64),
    "half precision": lambda *shape: torch.rand(shape).bfloat16(),
}


def check_optimal(cost, match):
    """As many pairs as SciPy finds, at its total. ``cost`` is one float64 array, inf where forbidden."""
    allowed = np.isfinite(cost)
    rows, columns = linear_sum_assignment(np.where(allowed, cost, 1e4))
    best = cost[rows, columns][allowed[rows, columns]]
    (matched,) = np.nonzero(match >= 0)
    assert len(set(match[matched])) == len(matched) == len(best)
    assert cost[matched, match[matched]].sum() == pytest.approx(best.sum(), rel=1e-14)


@pytest.mark.parametrize("kind", COSTS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (11, 22), (22, 11), (9, 9), (70, 70)], ids=str)
def test_total_cost_is_scipys(kind, shape):
    costs = COSTS[kind](20, *shape)
    for cost, match in zip(costs.double().numpy(), assign(costs).numpy(), strict=True):
        check_optimal(cost, match)


@pytest.mark.parametrize("forbidden", [0, 0.5, 0.9])
def test_masked_entries_are_never_read_and_forbidden_pairs_never_made(forbidden):
    costs = torch.randn(300, 7, 8).masked_fill(torch.rand(300, 7, 8) < forbidden, torch.inf)
    rows, columns = torch.rand(300, 7) < torch.rand(300, 1), torch.rand(300, 8) < 0.7
    real = rows[..., None] & columns[:, None]
    matches = assign(costs.where(real, torch.nan), rows, columns)
    for cost, match in zip(costs.where(real, torch.inf).double().numpy(), matches.numpy(), strict=True):
        check_optimal(cost, match)


def test_any_batch_shape_layout_and_default_device():
    costs, columns = torch.rand(2, 3, 6, 4, requires_grad=True).mT, torch.arange(6) > 1
    with torch.device("meta"):
        matches = assign(costs, columns=columns)
    assert matches[1, 2].tolist() == (2 + linear_sum_assignment(costs[1, 2, :, 2:].detach())[1]).tolist()
    assert assign(torch.rand(0, 3, 4)).shape == (0, 3)
    assert assign(torch.rand(2, 0)).tolist() == [-1, -1]
    assert assign(np.array([[2, 1], [1, 2]])).tolist() == [1, 0]


def test_threads_change_nothing(monkeypatch):
    costs = torch.rand(5001, 11, 22)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    alone = assign(costs)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert assign(costs).equal(alone)


@pytest.mark.parametrize("bad", [torch.nan, -torch.inf])
def test_nan_is_an_error(bad):
    costs = torch.rand(9, 3, 4)
    costs[7, 2, 3] = bad
    with pytest.raises(InputError, match="NaN or -inf"):
        assign(costs)


def test_wrong_shapes_name_the_argument():
    with pytest.raises(InputError, match="cost must"):
        assign(torch.rand(3))
    with pytest.raises(InputError, match="columns has"):
        assign(torch.rand(3, 4), columns=torch.ones(3))
