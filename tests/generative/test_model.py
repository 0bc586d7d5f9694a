"""The generative model through unknown cameras, its evidence and its samples."""

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment

import gmm_torch as gm
from gmm_torch.data.augment import project
from gmm_torch.generative.exemplars import ALONE, Exemplars
from gmm_torch.geometry import transform_points


@pytest.fixture(scope="module")
def train():
    return gm.simulate(40, views=True)


@pytest.fixture(scope="module")
def model(train):
    """Half of the clips have no label, and teach only views and sides."""
    few = train.replace(**{name: getattr(train, name)[:20] + (None,) * 20 for name in ("labels", "mirrored")})
    return gm.fit(gm.Generative(steps=200, batch_size=16), few, progress=False)


@pytest.fixture(scope="module")
def test():
    return gm.simulate(20, seed=1, views=True)


@pytest.fixture(scope="module")
def prediction(model, test):
    return model.predict(project(test, test.views))


def test_names_plays_and_sides_from_new_cameras(prediction, test):
    assert np.mean(np.array(prediction.labels) == test.labels) >= 0.6
    assert ((prediction.participation > 0.5) == test.participants).float().mean() > 0.9


def test_the_ground_is_recovered_and_the_view_leads_back(prediction, test):
    ground, view = prediction.evidence["ground"], prediction.evidence["view"]
    torch.testing.assert_close(transform_points(view, ground), prediction.source.positions, atol=0.1, rtol=0)
    found, true = (each - each.mean((1, 2), keepdim=True) for each in (ground, test.positions))
    assert (found - true).norm(dim=-1).mean((1, 2)).median() < 0.25 * true.norm(dim=-1).mean()


def test_neighbours_pair_named_tracks_one_to_one(prediction, train, test):
    for clip, neighbours in zip(test, prediction.evidence["neighbours"], strict=True):
        for name, label, partners in neighbours:
            exemplar = train[name]
            assert label in (*exemplar.labels, *exemplar.mirrored)
            assert all(exemplar.participants[0, exemplar.track_ids[0].index(each)] for each in partners)
            assert len(set(partners.values()) & set(clip.track_ids[0])) == len(partners) > 5


def test_a_group_that_runs_in_circles_is_novel():
    plays = gm.simulate(30, offence_only=True)
    angles = torch.linspace(0, 6, 41)
    circling = gm.Clips(plays.positions[:5, :, :1] + 6 * torch.stack([angles.cos(), angles.sin()], -1))
    model = gm.fit(gm.Generative(steps=5), plays[5:], progress=False)
    usual, strange = (model.predict(each).evidence for each in (plays[:5], circling))
    assert usual["novelty"].max() < strange["novelty"].min()
    assert strange["novel"].all()
    assert usual["novel"].sum() <= 1


@pytest.mark.parametrize("settings", [{"steps": 5}, {"inference": "monte_carlo", "samples": 500}])
def test_samples_are_taken_for_their_class(settings):
    plays = gm.simulate(30, offence_only=True)
    model = gm.fit(gm.Generative(**settings), plays, progress=False)
    drawn = gm.Clips.cat([model.sample(label, 8) for label in model.classes])
    assert np.mean(np.array(model.predict(drawn).labels) == drawn.labels) > 0.5
    with pytest.raises(gm.InputError, match="knows no cameras"):
        model.sample(model.classes[0], filmed=True)
    with pytest.raises(gm.InputError, match="no class 'punt'"):
        model.sample("punt")


def test_filmed_samples_are_pictures(model, prediction):
    drawn = model.sample(model.classes[0], 20, filmed=True)
    sizes = [clips.positions.std((1, 2)).norm(dim=-1).median() for clips in (drawn, prediction.source)]
    assert 0.5 < sizes[0] / sizes[1] < 2


@pytest.mark.parametrize("settings", [{}, {"view_source": "training"}, {"matching": "nearest"}])
def test_printed_forms_pick_the_offence_out_of_bystanders_who_scatter(settings, train, test):
    model = gm.fit(gm.Generative(inference="monte_carlo", samples=2000, **settings), train[:20])
    away = torch.nn.functional.normalize(torch.randn(20, 22, 1, 2), dim=-1) * torch.arange(41)[:, None]
    scene = test.replace(positions=test.positions + away * (test.participants == 0)[..., None, None])
    chosen = model.predict(project(scene, test.views)).participation > 0.5
    assert test.participants[chosen].float().mean() > 0.75
    assert (chosen.sum(1) == 11).all() == ("matching" not in settings)


def test_the_distance_to_an_exemplar_is_the_best_partial_matching():
    theirs, ours, shares = torch.randn(2, 4, 3, 2), torch.randn(1, 6, 3, 2), torch.rand(1, 6)
    exemplars = Exemplars(2, 4, 3, 2)
    exemplars.fill(gm.Clips(theirs), torch.arange(2))
    exemplars.step.fill_(0.5)  # so that some tracks are better left alone
    found = exemplars.compare(gm.Clips(ours), shares)
    assert 0 < (found.matches >= 0).sum() < 8
    for paths, distance in zip(theirs, found.distances[0].tolist(), strict=True):
        differences = exemplars._describe(paths)[:, None] - exemplars._describe(ours[0])
        costs = np.full((10, 10), 1e6)
        costs[:4, :6], costs[4:, 6:] = differences.square().sum(-1).mean(-1).sqrt(), 0
        costs[range(4), range(6, 10)], costs[range(4, 10), range(6)] = ALONE, ALONE * shares[0]
        assert distance == pytest.approx(
            2 * costs[linear_sum_assignment(costs)].sum() / (4 + shares.sum().item()), 1e-4
        )
