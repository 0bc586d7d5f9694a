import numpy as np
import pytest
import torch

import gmm_torch as gm
from gmm_torch.data.augment import project
from gmm_torch.data.playbook import BACK, QUARTERBACK


@pytest.fixture(scope="module")
def plays():
    return gm.simulate(300)


@pytest.fixture(scope="module")
def by_role(plays):
    return plays.positions.take_along_dim(plays.roles.argsort(1)[..., None, None], 1)


def test_one_seed_gives_one_result_and_leaves_the_random_state():
    state = torch.get_rng_state()
    first, again, other = (gm.simulate(3, seed).positions for seed in (1, 1, 2))
    assert first.equal(again)
    assert not first.equal(other)
    assert torch.get_rng_state().equal(state)


def test_elevens_line_up_on_their_own_sides_and_run_like_people(plays, by_role):
    assert (plays.participants.sum(1) == 11).all()
    assert (by_role[:, :11, 0, 0].amax(1) < by_role[:, 11:, 0, 0].amin(1)).float().mean() > 0.99
    speeds = 10 * by_role.diff(dim=2).norm(dim=-1)  # yards a second
    assert speeds.max() < 11
    assert speeds[..., 0].mean() < 1 < 2.5 < speeds[..., 20].mean() < 5


def test_plays_go_where_their_labels_say_and_the_defence_follows(plays, by_role):
    moved, labels = by_role[:, :, -1] - by_role[:, :, 0], np.array(plays.labels)
    assert moved[labels == "wideleft_run", BACK, 1].mean() > 8
    assert moved[labels == "wideright_run", BACK, 1].mean() < -8
    assert moved[labels == "middle_run", BACK, 0].mean() > 8
    assert moved[labels == "hitch_dropback", QUARTERBACK, 0].mean() < -2
    within = moved[labels == "middle_run", :, 1]
    assert np.corrcoef(within[:, BACK], within[:, 11:].mean(1))[0, 1] > 0.5


def test_plays_are_learnable_but_not_trivial(plays, by_role):
    def nearest_neighbour(features):
        nearest = torch.cdist(features[50:].flatten(1), features[:50].flatten(1)).argmin(1)
        return np.mean(np.array(plays.labels)[nearest] == plays.labels[50:])

    offence = by_role[:, :11]
    motion, formation = offence - offence[:, :, :1], offence[:, :, 0] - offence[:, :1, 0]
    assert nearest_neighbour(formation) < 0.3
    assert 0.6 < nearest_neighbour(motion) < 0.95


def test_filmed_plays_are_the_plays_through_their_views():
    plain, filmed = gm.simulate(4, views=True), gm.simulate(4, filmed=True)
    torch.testing.assert_close(filmed.positions, project(plain, plain.views).positions)
    assert filmed.views is None
    assert not plain.views[0].allclose(plain.views[1])


def test_sizes():
    assert gm.simulate(1, frames=1, offence_only=True).positions.shape == (1, 11, 1, 2)
    with pytest.raises(gm.InputError, match="at least one play"):
        gm.simulate(0)
