import math

import pytest
import torch

from gmm_torch.generative.cooccurrence import (
    Cooccurrence,
    count_cells,
    on_sphere,
    scatter_cells,
    whole_counts,
)
from gmm_torch.geometry import spherical


def test_words_are_counted_where_they_start():
    paths = torch.tensor([[[0.0, 3], [9, 3]], [[4, 4], [4, 6]], [[8, 5], [5, 5]], [[99, 99], [0, 0]]])[None]
    present, words = torch.tensor([[True, True, True, False]]), torch.tensor([[0, 1, 1, 0]])
    counts = count_cells(paths, present, words, 2)
    assert counts.nonzero()[:, 1].tolist() == [3, 13, 14]
    assert torch.equal(count_cells(7 * paths - 100, present, words, 2), counts)
    assert count_cells(0 * paths, present & False, words, 2).sum() == 0


def test_functions_have_unit_length_and_round_back_to_their_counts():
    counts = torch.distributions.Multinomial(11, torch.ones(90)).sample((200,))
    torch.testing.assert_close(on_sphere(counts).norm(dim=-1), torch.ones(200))
    torch.testing.assert_close(on_sphere(torch.zeros(4)), torch.full((4,), 0.5))
    assert torch.equal(whole_counts(on_sphere(counts), 11), counts.long())
    assert whole_counts(torch.tensor([0.45, 0.35, 0.2]).sqrt(), 3).tolist() == [1, 1, 1]


def test_scattered_cells_are_counted_as_they_were_drawn():
    counts = torch.distributions.Multinomial(11, torch.ones(27)).sample((50,)).long()
    words, starts = scatter_cells(counts, 11)
    paths = torch.stack([starts, torch.zeros_like(starts), torch.ones_like(starts)], 2)
    assert torch.equal(count_cells(paths, words >= 0, words, 3).long(), counts)


@pytest.mark.parametrize("used", [1, 19, 45])
def test_samples_are_whole_varied_and_of_their_class(used):
    shares = torch.block_diag(*torch.nn.functional.pad(torch.rand(2, used), (0, 45 - used)))
    classes = torch.arange(300) % 2
    functions = on_sphere(torch.distributions.Multinomial(11, shares[classes]).sample())
    model = Cooccurrence.fit(functions, torch.eye(2)[:, classes])
    pull = spherical.logmap(model.centre[0], functions[::2])
    assert pull.mean(0).norm() < 1e-3
    assert (model.spread[0] - pull.square().sum(-1).mean().sqrt()).abs() < 1e-3
    counts = model.sample(classes, 11)
    assert (counts.sum(-1) == 11).all() and (counts >= 0).all() and not counts[shares[classes] == 0].any()
    assert len(counts.unique(dim=0)) > (200 if used > 1 else 1)
    assert torch.equal(model.log_prob(on_sphere(counts.float())).argmax(-1), classes)


def test_the_density_integrates_to_one():
    angles = torch.linspace(0, 2 * math.pi, 2001)[1:]
    model = Cooccurrence(torch.tensor([[0.6, 0.8]]), torch.tensor([0.4]))
    density = model.log_prob(torch.stack([angles.cos(), angles.sin()], -1)).exp()
    assert 2 * math.pi * density.mean() == pytest.approx(1, abs=1e-3)
