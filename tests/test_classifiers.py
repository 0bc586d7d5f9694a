"""One contract for DTIM and the generative model, by default and as printed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch.data.augment import break_tracks, drop_tracks

# For each: the model, and the share of new plays that it must name. Chance is 0.2.
FORMS = {
    "dtim": (lambda: gm.DTIM(steps=60, members=2, batch_size=24), 0.7),
    "dtim-printed": (lambda: gm.DTIM(roles="position", interactions=["velocity"], views=2), 0.35),
    "generative": (lambda: gm.Generative(steps=20), 0.7),
    "generative-printed": (lambda: gm.Generative(inference="monte_carlo", samples=1000), 0.35),
}


def fitted(name, seed=0):
    return gm.fit(FORMS[name][0](), gm.simulate(30, offence_only=True), seed, progress=False)


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="module")
def model(form):
    return fitted(form)


@pytest.fixture
def plays():
    return gm.simulate(4, seed=1, offence_only=True)


def assert_same(a, b):
    torch.testing.assert_close(a.exp(), b.exp(), atol=2e-3, rtol=0, check_dtype=False)


def test_names_new_plays(form, model):
    test = gm.simulate(40, seed=2, offence_only=True)
    assert np.mean(np.array(model.predict(test).labels) == test.labels) >= FORMS[form][1]


def test_ids_row_order_and_origin_do_not_matter(model, plays):
    plays = break_tracks(plays, 0.2).replace(roles=None)
    clip, track, frame = plays.mask.nonzero().T.numpy()
    x, y = (plays.positions[plays.mask].double() + torch.tensor([5000, -300])).T.numpy()
    ids = np.random.default_rng(0).permutation(100)[track]
    table = pd.DataFrame({"clip": clip, "track": ids, "frame": frame + 70, "x": x, "y": y})
    reread = gm.read(table.sample(frac=1, random_state=0))[["0", "1", "2", "3"]]
    assert_same(model(reread), model(plays))


def test_the_rest_of_the_batch_does_not_matter(model, plays):
    plays = drop_tracks(plays, 2).replace(roles=None)
    together = gm.Clips.cat([gm.simulate(2, frames=60), plays])
    assert_same(model(together)[2:], torch.cat([model(play) for play in plays]))


def test_one_seed_gives_one_model(form, model, plays):
    assert torch.equal(fitted(form)(plays), model(plays))
    assert not torch.equal(fitted(form, seed=1)(plays), model(plays))


def test_a_step_along_the_gradient_gains_what_it_predicts(model, plays):
    positions = plays.positions.clone().requires_grad_()

    def score(positions):
        return model(plays.replace(positions=positions))[0].mean()

    (gradient,) = torch.autograd.grad(score(positions), positions)
    step = 3e-3 * gradient / gradient.norm()
    gain = (score(positions + step) - score(positions - step)).item() / 2
    assert gain == pytest.approx(3e-3 * gradient.norm().item(), rel=0.15)


@pytest.mark.parametrize("shape", [(1, 1), (1, 41), (11, 1), (40, 3)])
@pytest.mark.parametrize("scale", [0, 10])
def test_degenerate_clips_get_probabilities(model, shape, scale):
    chances = model.predict(gm.Clips(scale * torch.randn(2, *shape, 2))).probabilities
    torch.testing.assert_close(chances.sum(1), torch.ones(2))


def test_no_tensor_is_made_off_the_device(model, plays):
    expected = model(plays)
    with torch.device("meta"):
        found = model.predict(plays).probabilities
    assert_same(found.log(), expected)


def test_a_stored_model_answers_alike(model, plays, tmp_path):
    gm.save(model, tmp_path / "model.ckpt")
    assert torch.load(tmp_path / "model.ckpt", weights_only=True)["method"] == model.name
    assert torch.equal(gm.load(tmp_path / "model.ckpt")(plays), model(plays))


@pytest.mark.parametrize("name", FORMS)
def test_models_of_format_1_still_give_their_answers(name):
    """The files were fitted on simulated plays. They stand for users' own, so never remake them."""
    folder = Path(__file__).parent / "stored"
    kept = torch.load(folder / "answers.pt", weights_only=True)
    clips = gm.Clips(kept["positions"], sizes=kept["sizes"])
    assert_same(gm.load(folder / f"{name}.ckpt")(clips), kept[name])


@pytest.mark.parametrize("method", [gm.DTIM, gm.Generative])
def test_missing_labels_and_unfitted_models_are_refused(method, plays):
    with pytest.raises(gm.InputError, match="not been fitted"):
        method().predict(plays)
    with pytest.raises(gm.InputError, match="No clip has a label"):
        gm.fit(method(), plays.replace(labels=(), mirrored=()))
    with pytest.raises(gm.InputError, match="at least two classes"):
        gm.fit(method(), plays.replace(labels=("run",) * 4, mirrored=()))
