"""Dynamic time warping against dtaidistance."""

import pytest
import torch
from dtaidistance import dtw as reference
from dtaidistance import dtw_ndim

from gmm_torch.errors import InputError
from gmm_torch.kernels import dtw, warping_path


def ragged(count, longest, values):
    """Series with NaN after their ends, and their lengths."""
    series, lengths = torch.randn(count, longest, values).double(), torch.randint(1, longest + 1, (count,))
    return series.masked_fill((torch.arange(longest) >= lengths[:, None])[..., None], torch.nan), lengths


def oracle(a, b, lengths_a, lengths_b, band=None):
    a, b = ([s[:n].numpy() for s, n in zip(*each, strict=True)] for each in ((a, lengths_a), (b, lengths_b)))
    window = None if band is None else band + 1
    rows = [[dtw_ndim.distance(x, y, window=window, use_c=True) for y in b] for x in a]
    return torch.tensor(rows, dtype=torch.float64)


@pytest.mark.parametrize("band", [None, 0, 1, 4, 15])
@pytest.mark.parametrize("values", [1, 2, 5])
@pytest.mark.parametrize("counts", [(2, 3), (3, 140), (140, 3)], ids=str)
def test_ragged_distances_match_dtaidistance(counts, values, band):
    (a, lengths_a), (b, lengths_b) = ragged(counts[0], 13, values), ragged(counts[1], 20, values)
    expected = oracle(a, b, lengths_a, lengths_b, band)
    torch.testing.assert_close(dtw(a, b, lengths_a, lengths_b, band), expected)
    torch.testing.assert_close(dtw(a.float(), b.float(), lengths_a, lengths_b, band), expected.float())
    torch.testing.assert_close(dtw(a, b, lengths_a, lengths_b, band, path=True)[0], expected)


@pytest.mark.parametrize("band", [None, 0, 3, 25])
@pytest.mark.parametrize(("count", "longest"), [(9, 90), (1, 6000)])
def test_series_longer_than_a_strip(count, longest, band):
    (a, lengths_a), (b, lengths_b) = ragged(count, longest, 2), ragged(count, longest, 2)
    b, lengths_b[0] = b.nan_to_num(), longest
    torch.testing.assert_close(
        dtw(a, b, lengths_a, lengths_b, band), oracle(a, b, lengths_a, lengths_b, band)
    )


@pytest.mark.parametrize("band", [None, 2])
def test_one_list_is_compared_with_itself_on_any_number_of_threads(band, monkeypatch):
    a, lengths = ragged(150, 40, 1)
    expected = dtw(a, a, lengths, lengths, band)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    with torch.device("meta"):
        assert dtw(a, lengths_a=lengths, band=band).equal(expected)
    assert not expected.diagonal().any()


def test_paths_match_dtaidistance_and_end_in_padding():
    (a, lengths_a), (b, lengths_b) = ragged(4, 12, 1), ragged(5, 9, 1)
    with torch.device("meta"):
        _, paths = dtw(a, b, lengths_a, lengths_b, path=True)
    for n, m in torch.cartesian_prod(torch.arange(4), torch.arange(5)):
        steps = reference.warping_path(a[n, : lengths_a[n], 0].numpy(), b[m, : lengths_b[m], 0].numpy())
        assert paths[n, m].tolist() == [list(step) for step in steps] + [[-1, -1]] * (20 - len(steps))


def test_a_path_through_any_table_goes_round_what_is_forbidden():
    cost = torch.tensor([[0, 1, 9], [9, torch.inf, 1], [9, 9, 0]])
    assert warping_path(cost).tolist() == [[0, 0], [0, 1], [1, 2], [2, 2], [-1, -1]]
    assert warping_path(torch.full((2, 2), torch.inf)).tolist() == [[0, 0], [1, 1], [-1, -1]]


def test_gradients_follow_the_path_and_vanish_for_equal_series():
    a, b = (torch.randn(2, length, 2, dtype=torch.float64, requires_grad=True) for length in (5, 7))
    assert torch.autograd.gradcheck(lambda a, b: dtw(a, b, lengths_b=torch.tensor([7, 3]), band=2), (a, b))
    assert not torch.autograd.grad(dtw(a).trace(), a)[0].any()


def test_integers_and_empty_lists():
    assert dtw(torch.zeros(1, 4, 1).long(), torch.ones(1, 4, 1).long()).item() == 2
    some, none = torch.rand(2, 4, 1), torch.rand(0, 5, 1)
    assert [dtw(some, none).shape, dtw(none, some).shape, dtw(none).shape] == [(2, 0), (0, 2), (0, 0)]
    assert dtw(some, none, path=True)[1].shape == (2, 0, 8, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": torch.rand(3, 4)}, "a must have shape"),
        ({"b": torch.rand(3, 4, 1)}, "must agree"),
        ({"b": torch.full((3, 4, 2), torch.nan)}, "b holds NaN"),
        ({"lengths_a": torch.tensor([1, 2, 5])}, "between 1 and 4"),
        ({"lengths_b": torch.tensor([1, 2])}, "lengths_b has shape"),
        ({"band": -1}, "band must"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        dtw(**{"a": torch.rand(3, 4, 2), "b": torch.rand(3, 4, 2)} | change)
