import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from gmm_torch.errors import InputError
from gmm_torch.generative.vocabulary import Vocabulary, dissimilarity, dominant_sets


def blobs():
    truth = torch.tensor([0] * 40 + [1] * 25 + [2] * 6)
    return torch.tensor([[0.0, 0], [12, 0], [5, 14]])[truth] + 0.7 * torch.randn(len(truth), 2), truth


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_planted_clusters_are_found_in_any_unit(unit):
    points, truth = blobs()
    assert adjusted_rand_score(truth, dominant_sets(unit * torch.cdist(points, points))) == 1


def test_leftovers_join_the_nearest_set():
    points, truth = blobs()
    points = torch.cat([points, torch.tensor([[40.0, 0]])])
    distances = torch.cdist(points, points)
    found = dominant_sets(distances)
    assert found.max() == 2 and found[-1] == found[:-1][truth == 1][0]
    assert dominant_sets(distances, most=2).unique().tolist() == [0, 1]


def test_degenerate_distances_give_clusters():
    assert dominant_sets(torch.zeros(1, 1)).tolist() == [0]
    assert dominant_sets(torch.zeros(4, 4)).tolist() == [0] * 4
    apart = 1 / torch.block_diag(torch.ones(3, 3), torch.ones(2, 2)) - torch.eye(5)
    assert dominant_sets(apart).tolist() == [0, 0, 0, 1, 1]
    with pytest.raises(InputError, match="shape"):
        dominant_sets(torch.zeros(2, 3))


def test_dissimilarity_sums_the_distances_at_equal_instants():
    a, b = torch.randn(3, 5, 2), torch.randn(4, 5, 2)
    torch.testing.assert_close(dissimilarity(a, b), (a[:, None] - b).norm(dim=-1).sum(-1))


def test_words_ignore_the_start_but_not_the_rate():
    time = torch.linspace(0, 1, 9)[:, None]
    kinds = torch.stack(
        [time**3 * torch.tensor([9, 0]), time**0.3 * torch.tensor([9, 0]), time * torch.tensor([0, 9])]
    )
    truth = torch.arange(90) % 3
    paths = kinds[truth] + 0.1 * torch.randn(90, 9, 2) + 50 * torch.randn(90, 1, 2)
    vocabulary = Vocabulary.learn(paths, exemplars=45)
    words = vocabulary.nearest(paths)
    assert vocabulary.size == 3 and adjusted_rand_score(truth, words) == 1
    drawn = vocabulary.draw(words.repeat(9, 1))
    assert (vocabulary.nearest(drawn) == words).all() and len(drawn.flatten(0, 1).unique(dim=0)) == 45
