"""The plots draw the numbers that they are given, and render without warnings."""

import io

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import gmm_torch as gm
from gmm_torch import report
from gmm_torch.alignment import Alignment
from gmm_torch.driving_force import estimate_field
from gmm_torch.generative.vocabulary import Vocabulary
from gmm_torch.report.plots import BLUE, GREY, ORANGE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture
def ax():
    figure = Figure(dpi=20)
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="raw")


@pytest.mark.parametrize(
    ("surface", "extent"), [(None, None), ("football", (120, 160 / 3)), ("pitch", (105, 68))]
)
def test_tracks_break_at_gaps_end_in_dots_and_show_who_takes_part(ax, surface, extent):
    positions, mask = 20 + torch.rand(1, 4, 5, 2, requires_grad=True), torch.ones(1, 4, 5, dtype=torch.bool)
    mask[0, 0, [1, 4]] = mask[0, 3] = False
    report.plot_clip(ax, gm.Clips(positions, mask, participants=torch.tensor([[1, 0, -1, -1]])), surface)
    np.testing.assert_allclose(ax.lines[0].get_xydata()[[0, 2, 3]], positions[0, 0, [0, 2, 3]].detach())
    assert np.isnan(ax.lines[0].get_xydata()[[1, 4]]).all()
    assert [line.get_markevery() for line in ax.lines[:4]] == [[3], [4], [4], []]
    np.testing.assert_allclose([line.get_color() for line in ax.lines[:3]], [ORANGE, GREY, BLUE])
    assert extent is None or ax.dataLim.bounds == pytest.approx((0, 0, *extent))


@pytest.mark.parametrize("plot", [report.plot_interactions, report.plot_kernel])
def test_signed_matrices_have_zero_in_the_middle_of_the_scale(ax, plot):
    (image,) = plot(ax, torch.tensor([[1, -3], [0, 2]])).images
    assert (image.get_array().tolist(), image.get_clim()) == ([[1, -3], [0, 2]], (-3, 3))


@pytest.mark.parametrize("velocity", [(2, -1), (0, 0)])
def test_arrows_of_a_marching_group_point_its_way(ax, velocity):
    clip = gm.Clips(10 * torch.rand(1, 8, 1, 2) + torch.arange(9)[:, None] * torch.tensor(velocity))
    arrows = report.plot_forces(ax, estimate_field(clip, 1), 4, clip, arrows=5).collections[0]
    np.testing.assert_allclose(np.stack([arrows.U, arrows.V], 1), [velocity] * 25, atol=0.05)


@pytest.fixture
def shifted():
    """The source lies 3 to the left of the target, and its frames are numbered from 50."""
    target = gm.Clips(torch.rand(1, 2, 4, 2))
    source = target.replace(positions=target.positions - torch.tensor([3, 0]), first_frames=(50,))
    matrix, warp = (
        torch.tensor([[[1, 0, 3], [0, 1, 0], [0, 0, 1]]]).double(),
        torch.arange(4.0)[None].double(),
    )
    partners = torch.arange(2)[None, :, None].expand(1, 2, 4)
    return Alignment(source, target, "affine", matrix, warp, partners, torch.ones(1), torch.ones(1, 3))


@pytest.mark.parametrize(("before", "gap"), [(True, 3), (False, 0)])
def test_alignment_closes_the_gap(ax, shifted, before, gap):
    target, _, source, _ = report.plot_alignment(ax, shifted, before=before).lines
    np.testing.assert_allclose(target.get_xydata() - source.get_xydata(), [[gap, 0]] * 4, atol=1e-6)


def test_warp_is_in_the_users_frames(ax, shifted):
    assert report.plot_warp(ax, shifted).lines[-1].get_xydata().tolist() == [[t, 50 + t] for t in range(4)]


@pytest.mark.parametrize("plot", [report.plot_convergence, report.plot_signatures])
def test_curves_keep_their_names_as_text(ax, plot):
    plot(ax, torch.tensor([[3, 2, 1], [4, 4, 0]]), [r"$\wrong$", "b"])
    assert [line.get_ydata().tolist() for line in ax.lines] == [[3, 2, 1], [4, 4, 0]]
    assert ax.get_legend().get_texts()[0].get_text() == r"$\wrong$"


def test_each_word_is_numbered_at_the_end_of_its_mean(ax):
    shapes = torch.tensor([[[0, 0], [2, 0]], [[0, 0], [0, 5]], [[0, 0], [4, 0]]])
    report.plot_vocabulary(ax, Vocabulary(shapes, torch.tensor([0, 1, 0])))
    assert {text.get_text(): list(text.xy) for text in ax.texts} == {"0": [3, 0], "1": [0, 5]}


def test_cooccurrence_has_a_column_for_each_word(ax):
    shares = report.plot_cooccurrence(ax, torch.eye(18)[9 + 4] / 2).images[0].get_array()
    assert (shares.shape, shares[4, 1], shares.sum()) == ((9, 2), 0.25, 0.25)


def test_confusion_is_shaded_by_row(ax):
    report.plot_confusion(ax, {"classes": [r"$\wrong$", "b"], "confusion": [[3, 1], [0, 0]]})
    assert ax.images[0].get_array().tolist() == [[0.75, 0.25], [0, 0]]
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "1"


def test_wrong_arguments_are_named(ax):
    clips = gm.Clips(torch.rand(2, 3, 4, 2))
    for message, plot, *arguments in [
        ("one clip", report.plot_clip, clips),
        ("no surface", report.plot_clip, clips[0], "rink"),
        ("participation has 2", report.plot_clip, clips[0], None, torch.rand(2)),
        ("one matrix", report.plot_kernel, torch.rand(2, 3, 3)),
        ("N names", report.plot_signatures, torch.rand(2, 3), ["a"]),
        ("words x 9", report.plot_cooccurrence, torch.rand(10)),
        ("no confusion", report.plot_confusion, {"accuracy": 1}),
    ]:
        with pytest.raises(gm.InputError, match=message):
            plot(ax, *arguments)
