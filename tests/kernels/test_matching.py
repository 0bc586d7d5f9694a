from itertools import permutations
from math import inf

import pytest
import torch

from gmm_torch.kernels import matching
from gmm_torch.kernels.matching import paired_set_distances, set_distances


def sets(count, tracks, seed, whole=False):
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(count, tracks, 4, 2, generator=generator, dtype=torch.float64)
    mask = torch.rand(count, tracks, 1 if whole else 4, generator=generator) < 0.6
    return values, mask


def brute_force(a, b, a_mask, b_mask, unmatched):
    rows, best = [p for p in range(len(a)) if a_mask[p].any()], (0, inf)
    for partners in set(permutations([*range(len(b)), *[None] * len(rows)], len(rows))):
        costs = []
        for p, q in zip(rows, partners, strict=True):
            if q is not None and (both := (a_mask[p] & b_mask[q]).expand(4)).any():
                costs.append((a[p] - b[q])[both].square().sum(-1).mean().item())
            elif unmatched is not None:
                costs.append(unmatched)
        best = min(best, (-len(costs), sum(costs) / len(costs) if costs else inf))
    return best[1]


@pytest.mark.parametrize("unmatched", [None, 2.5])
@pytest.mark.parametrize("whole", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("tracks", [(2, 3), (3, 2)])
def test_chunked_distances_equal_exhaustive_search(monkeypatch, unmatched, whole, tracks):
    monkeypatch.setattr(matching, "_COSTS_AT_ONCE", 30)
    (a, a_mask), (b, b_mask) = sets(5, tracks[0], 0, whole[0]), sets(7, tracks[1], 1, whole[1])
    expected = [
        [brute_force(a[n], b[m], a_mask[n], b_mask[m], unmatched) for m in range(7)] for n in range(5)
    ]
    found = set_distances(a, b, a_mask, b_mask, unmatched, return_matches=True)
    paired = paired_set_distances(a[:, None], b, a_mask[:, None], b_mask, unmatched)
    torch.testing.assert_close(found.distances, a.new_tensor(expected))
    torch.testing.assert_close(paired.distances, found.distances)
    assert torch.equal(paired.matches, found.matches)


def test_matches_pick_a_shuffled_subset():
    b, _ = sets(1, 6, 0)
    found = set_distances(b[:, [4, 0, 3]], b, return_matches=True)
    assert found.matches.tolist() == [[[4, 0, 3]]] and found.distances < 1e-12


@pytest.mark.parametrize("unmatched", [None, 2.5])
def test_gradients_follow_the_matches(unmatched):
    (a, a_mask), (b, b_mask) = sets(2, 3, 2), sets(2, 4, 3)
    inputs = a.requires_grad_(), b.requires_grad_()
    assert torch.autograd.gradcheck(lambda *x: set_distances(*x, a_mask, b_mask, unmatched).distances, inputs)


def test_root_gives_the_mean_distance_of_the_matched_tracks():
    a = torch.tensor([0.0, 100]).view(1, 2, 1, 1)
    assert set_distances(a, a + torch.tensor([1, 7]).view(1, 2, 1, 1), root=True).distances.item() == 4
