"""The reductions and objective 3.4 against the thesis's sums, written out."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

import gmm_torch as gm
from gmm_torch.dtim import INTERACTIONS, reduce
from gmm_torch.dtim.ordered import separation


def chi_square(a, b):
    return 1 - sum((x - y) ** 2 / (x + y) for x, y in zip(a, b, strict=True) if x + y) / 2


PAIRWISE = {
    "distance": (0, distance.euclidean),
    "squared_distance": (0, distance.sqeuclidean),
    "velocity": (1, np.dot),
    "acceleration": (2, np.dot),
    "chi_square": (0, chi_square),
    "cosine": (0, lambda a, b: 1 - distance.cosine(a, b)),
    "euclidean": (0, distance.euclidean),
    "product": (0, np.dot),
}


@pytest.mark.parametrize("interaction", INTERACTIONS)
@given(tracks=st.integers(1, 4), instants=st.integers(2, 4), seed=st.integers(0, 99))
def test_reduction_is_the_sum_over_the_whole_tensor(interaction, tracks, instants, seed):
    random = np.random.default_rng(seed)
    values, kernel = random.random((tracks, instants, 3)), random.normal(size=(tracks, tracks))
    values[..., 0] *= values[..., 0] > 0.5  # empty bins
    found = reduce(interaction, torch.tensor(values), torch.tensor(kernel)[None])[0]
    order, pairwise = PAIRWISE[interaction]
    for _ in range(order):
        values = np.gradient(values, axis=1)
    expected = np.zeros((instants, instants))
    for s, t, p, q in product(range(instants), range(instants), range(tracks), range(tracks)):
        expected[s, t] += kernel[p, q] * pairwise(values[p, s], values[q, t])
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("interaction", INTERACTIONS)
def test_gradients_match_differences(interaction):
    values, kernels = (torch.rand(*shape).double().requires_grad_() for shape in ((2, 3, 3, 2), (2, 3, 3)))
    assert torch.autograd.gradcheck(lambda *inputs: reduce(interaction, *inputs), (values, kernels))


def test_separation_weighs_the_three_sets_of_pairs():
    targets = torch.tensor([0, 0, 1, 1, 1, 2])
    matrices = torch.nn.functional.normalize(torch.randn(3, 6, 1, 5).double(), dim=-1)
    sets = {"views": [], "class": [], "others": []}
    for (v, n), (w, m) in product(product(range(3), range(6)), repeat=2):
        if (v, n) != (w, m):
            kind = "views" if n == m else "class" if targets[n] == targets[m] else "others"
            sets[kind].append(float(matrices[v, n, 0] @ matrices[w, m, 0]))
    views, alike, others = map(np.mean, sets.values())
    expected = 0.6 * (0.3 * views + 0.7 * alike) - 0.4 * others
    assert separation(matrices, targets, 0.6, 0.3).item() == pytest.approx(expected)


def test_wrong_arguments_are_named():
    with pytest.raises(gm.InputError, match="no interaction 'speed'"):
        reduce("speed", torch.zeros(2, 3, 2), torch.zeros(1, 2, 2))
    with pytest.raises(gm.InputError, match="kernels"):
        reduce("distance", torch.zeros(2, 3, 2), torch.zeros(1, 3, 3))
