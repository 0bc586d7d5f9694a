"""What DTIM learns, in its default and printed forms."""

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from torch.nn.functional import normalize

import gmm_torch as gm
from gmm_torch.dtim.baselines import Machine, Nearest
from gmm_torch.dtim.densities import Densities
from gmm_torch.dtim.ordered import separation


def accuracy(model, clips):
    return np.mean(np.array(model.predict(clips).labels) == clips.labels)


def test_boosting_separates_classes_with_two_modes_each():
    corners = torch.tensor([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]).repeat(50, 1)
    points = normalize(torch.cat([corners, torch.full((200, 4), 2.0)], 1) + 0.2 * torch.randn(200, 6), dim=-1)
    targets, right = (corners.prod(1) < 0).long(), {}
    for components in (1, 6):
        densities = Densities(1, 2, 1, 6, components, tied=False)
        densities.fit(points[:100, None], targets[:100])
        found = densities(points[None, 100:, None])[0].argmax(-1)
        right[components] = (found == targets[100:]).float().mean()
    assert right[1] < 0.8 < 0.95 < right[6]


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Nearest, KNeighborsClassifier(1)), (Machine, SVC(class_weight="balanced"))]
)
def test_baselines_answer_as_scikit_learn_does(ours, theirs):
    targets = torch.arange(200) % 2
    points = normalize(torch.randn(200, 6) + targets[:, None], dim=-1)
    classifier = ours(100, 2, 6)
    classifier.fit(points[:100, None], targets[:100])
    expected = theirs.fit(points[:100], targets[:100]).predict(points[100:])
    assert classifier(points[None, 100:, None])[0].argmax(-1).tolist() == expected.tolist()


def test_learned_kernel_separates_new_plays_better_than_the_identity():
    train, test = (gm.simulate(30, seed, offence_only=True) for seed in (0, 1))
    targets = torch.tensor([test.classes.index(label) for label in test.labels])
    scores = {}
    for kernel in ("identity", "learned"):
        settings = {"roles": "position", "interactions": ["velocity"], "views": 2, "components": 1}
        matrices = gm.fit(gm.DTIM(kernel=kernel, **settings), train).matrices(test)
        torch.testing.assert_close(matrices, matrices.mT)
        torch.testing.assert_close(matrices.norm(dim=(-1, -2)), torch.ones(30, 1))
        scores[kernel] = separation(matrices.flatten(2)[None], targets, 0.5, 0)
    assert scores["learned"] > scores["identity"] + 0.02


def test_printed_form_keeps_a_model_for_each_count_and_asks_the_nearest():
    plays = gm.simulate(20, offence_only=True)

    def first(tracks, clips):
        return clips.replace(mask=clips.mask & (torch.arange(11) < tracks)[:, None])

    settings = {"roles": "motion", "kernel": "identity", "classifier": "nearest", "views": 1}
    train = gm.Clips.cat([plays[:10], first(5, plays[10:])]).replace(mirrored=())
    model = gm.fit(gm.DTIM(**settings), train)
    assert [each.tracks for each in model.by_count] == [5, 11]
    assert accuracy(model, train[torch.randperm(20)]) == 1
    assert model(first(6, plays)).isfinite().all()


def groups_of_boxes(count, seed):
    """Three people who stand close, stand apart or walk, through cameras of very different zoom."""
    torch.manual_seed(seed)
    kind = torch.arange(count) % 3
    apart, pace = torch.tensor([[0.5, 0], [2, 0], [2, 0.2]])[kind].T[..., None, None]
    x = apart * torch.arange(3)[:, None] + pace * torch.arange(10) + 0.01 * torch.randn(count, 3, 10)
    zoom = (4 + torch.randn(count, 1, 1, 1)).exp()
    positions = zoom * torch.stack([x, torch.zeros_like(x)], -1)
    labels = tuple(("talk", "wait", "walk")[k] for k in kind)
    return gm.Clips(positions, sizes=zoom * torch.tensor([0.4, 1]).expand_as(positions), labels=labels)


def test_boxes_are_measured_in_their_own_height():
    model = gm.fit(gm.DTIM(steps=40, members=1, slots=3), groups_of_boxes(18, 0), progress=False)
    test = groups_of_boxes(18, 1)
    assert accuracy(model, test) == 1
    zoomed = test.replace(positions=7 * test.positions + 100, sizes=7 * test.sizes)
    torch.testing.assert_close(model(zoomed).exp(), model(test).exp(), atol=1e-3, rtol=0)
    with pytest.raises(gm.InputError, match="width and height"):
        model(test.replace(sizes=None))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "svm"}, "classifier=svm"),
        ({"interactions": "distance"}, "must be a list"),
        ({"interactions": ["cosine"]}, "needs features"),
        ({"slot": 3}, "no setting 'slot'"),
    ],
)
def test_unusable_settings_are_named(settings, message):
    with pytest.raises(gm.InputError, match=message):
        gm.fit(gm.DTIM(**settings), gm.simulate(5))
