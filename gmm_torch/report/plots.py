"""Pictures on a matplotlib axis. Each function draws on the axis that it is given, and returns it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from gmm_torch.clips import Clips
from gmm_torch.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gmm_torch.alignment import Alignment
    from gmm_torch.driving_force import Field
    from gmm_torch.generative.vocabulary import Vocabulary

# The page's colours: takes part, does not, not known.
ORANGE, GREY, BLUE = np.array([[226, 105, 28], [128, 138, 152], [42, 127, 212]]) / 255


def plot_clip(ax: Axes, clip: Clips, surface: str | None = None, participation: Tensor | None = None) -> Axes:
    """One clip's tracks, each ending in a dot, with participants in orange.

    Args:
        surface: ``football`` (yards) or ``pitch`` (metres) draws its markings behind the tracks.
        participation: (P,) or (1, P) probabilities, in place of the clip's own flags.
    """
    flags = clip.participants if participation is None else participation
    if flags is None:
        _tracks(ax, clip, BLUE)
    else:
        shares = _array(flags).reshape(-1, 1)
        _tracks(ax, clip, np.where(shares < 0, BLUE, GREY + shares * (ORANGE - GREY)))
    if surface is not None:
        from gmm_torch.report.surfaces import SURFACES

        if surface not in SURFACES:
            raise InputError(f"There is no surface {surface!r}. Choose from: {', '.join(SURFACES)}.")
        SURFACES[surface](ax)
    return ax


def plot_interactions(ax: Axes, matrix: Tensor) -> Axes:
    """One (T, T) temporal interaction matrix, as in ``model.matrices(clips)[n, j]``."""
    return _signed(ax, matrix, "instant")


def plot_kernel(ax: Axes, kernel: Tensor) -> Axes:
    """One (P, P) reduction kernel: the weight of each pair of roles."""
    return _signed(ax, kernel, "role")


def plot_forces(ax: Axes, field: Field, frame: float, clip: Clips | None = None, arrows: int = 20) -> Axes:
    """A driving-force field at a frame, with a cross on each force's centre, over the tracks of a clip."""
    centres = _array(field.centres(frame))
    margin = abs(np.linalg.det(_array(field.placement))) ** -0.5 / 2
    shown = [centres - margin, centres + margin]
    if clip is not None:
        plot_clip(ax, clip)
        shown.append(_array(clip.positions[clip.mask]))
    x, y = np.linspace(np.vstack(shown).min(0), np.vstack(shown).max(0), arrows).T
    velocities = _array(field(frame, x, y[:, None]))
    scale = 1 if not velocities.any() else None  # matplotlib's own scale divides by the mean length
    ax.quiver(x, y, velocities[..., 0], velocities[..., 1], color=BLUE, angles="xy", scale=scale, alpha=0.7)
    ax.scatter(*centres.T, color="black", marker="+", zorder=4)
    ax.set_aspect("equal")
    return ax


def plot_alignment(ax: Axes, alignment: Alignment, pair: int = 0, before: bool = False) -> Axes:
    """A pair's target with its aligned source laid over it, or with the source as it was ``before``."""
    source = alignment.source if before else alignment.aligned()
    lines = _tracks(ax, alignment.target[pair], GREY, width=4), _tracks(ax, source[pair], ORANGE)
    _legend(ax, lines, ["target", "source" if before else "source, aligned"])
    return ax


def plot_warp(ax: Axes, alignment: Alignment, pair: int = 0) -> Axes:
    """For each frame of a pair's target the frame of its source, beside the line of equal pace."""
    target, source = alignment.target[pair], alignment.source[pair]
    instants = torch.arange(int(target.lengths), device=target.device)
    x, y = _array(target.frames(instants))[0], _array(source.frames(alignment.warp[pair, instants]))[0]
    ax.plot(x, y[0] + x - x[0], color=GREY, linestyle=":")
    ax.plot(x, y, color=BLUE)
    ax.set(xlabel="target frame", ylabel="source frame")
    return ax


def plot_convergence(ax: Axes, curves: Tensor, names: Sequence[str] = ()) -> Axes:
    """(iterations,) or (N, iterations) lowest costs so far, as in ``alignment.curve``."""
    return _curves(ax, curves, names, "iteration", "lowest cost")


def plot_signatures(ax: Axes, signatures: Tensor, names: Sequence[str] = ()) -> Axes:
    """(T,) or (N, T) energies through time, as in ``energies(clips).signature``."""
    return _curves(ax, signatures, names, "instant", "energy")


def plot_vocabulary(ax: Axes, vocabulary: Vocabulary) -> Axes:
    """Every exemplar path from a common start, coloured by its word, with each word's mean in bold."""
    shapes, words = _array(vocabulary.shapes), _array(vocabulary.words)
    for word in np.unique(words).astype(int):
        own, colour = shapes[words == word], f"C{word}"
        ax.plot(*own.T, color=colour, linewidth=0.5, alpha=0.3)
        ax.plot(*own.mean(0).T, color=colour, linewidth=2.5, zorder=3)
        ax.annotate(str(word), own.mean(0)[-1], fontweight="bold", zorder=4)
    ax.set_aspect("equal")
    return ax


def plot_cooccurrence(ax: Axes, function: Tensor, regions: int = 9) -> Axes:
    """The share of each word in each region, from one (words x regions,) co-occurrence function."""
    values = _array(function)
    if values.ndim != 1 or len(values) % regions:
        raise InputError(f"function must have shape (words x {regions},), not {values.shape}.")
    _image(ax, values.reshape(-1, regions).T ** 2, "word", "region", cmap="Blues", vmin=0)
    return ax


def plot_confusion(ax: Axes, metrics: dict[str, Any]) -> Axes:
    """Counts of given against found labels, shaded by share of the row, from what ``gm.evaluate`` returns."""
    if "confusion" not in metrics:
        raise InputError("These metrics hold no confusion matrix. Evaluate a method that names classes.")
    counts, classes = _array(metrics["confusion"]), metrics["classes"]
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, f"{count:g}", ha="center", va="center", color=ink)
    ax.set_xticks(range(len(classes)), classes, rotation=40, ha="right", parse_math=False)
    ax.set_yticks(range(len(classes)), classes, parse_math=False)
    ax.set(xlabel="found", ylabel="given")
    return ax


def _array(values: Any) -> np.ndarray:
    return torch.as_tensor(values, dtype=torch.float64, device="cpu").detach().numpy()


def _tracks(ax: Axes, clip: Clips, colours: np.ndarray, width: float = 1.3) -> Any:
    """Lines that break at gaps, in one (3,) colour or in (P, 3). Returns the first."""
    if len(clip) != 1:
        raise InputError(f"Plot one clip, not {len(clip)}. Pick it as clips[0] or clips['name'].")
    paths = _array(clip.positions[0].where(clip.mask[0, ..., None], torch.nan))
    if colours.ndim == 2 and len(colours) != len(paths):
        raise InputError(f"participation has {len(colours)} entries for {len(paths)} tracks.")
    lines = ax.plot(*paths.T, linewidth=width, marker="o", markersize=3 + width, alpha=0.9)
    for line, colour, seen in zip(
        lines, np.broadcast_to(colours, (len(paths), 3)), clip.mask[0], strict=True
    ):
        line.set(color=colour, markevery=seen.nonzero()[-1:, 0].tolist())
    ax.set_aspect("equal")
    return lines[0]


def _image(ax: Axes, values: np.ndarray, across: str, down: str, **style: Any) -> None:
    ax.figure.colorbar(ax.imshow(values, **style), ax=ax, shrink=0.8)
    ax.locator_params(integer=True)
    ax.set(xlabel=across, ylabel=down)


def _signed(ax: Axes, matrix: Tensor, axis: str) -> Axes:
    values = _array(matrix)
    if values.ndim != 2:
        raise InputError(f"Plot one matrix, not a tensor of shape {values.shape}.")
    most = np.abs(values).max()
    _image(ax, values, axis, axis, cmap="RdBu_r", vmin=-most, vmax=most)
    return ax


def _curves(ax: Axes, curves: Tensor, names: Sequence[str], across: str, up: str) -> Axes:
    values = np.atleast_2d(_array(curves))
    if values.ndim != 2 or len(names) not in (0, len(values)):
        raise InputError(f"Give (N, T) curves and N names or none, not {values.shape} and {len(names)}.")
    lines = ax.plot(values.T)
    if len(names):
        _legend(ax, lines, names)
    ax.locator_params("x", integer=True)
    ax.set(xlabel=across, ylabel=up)
    return ax


def _legend(ax: Axes, lines: Sequence[Any], names: Sequence[str]) -> None:
    for text in ax.legend(lines, names).get_texts():
        text.set_parse_math(False)
