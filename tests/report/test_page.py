"""The HTML report, driven in headless Chromium with the network off."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch

import gmm_torch as gm
from gmm_torch import report
from gmm_torch.model import Prediction
from gmm_torch.report import packing

ORANGE, GREY = [226, 105, 28], [128, 138, 152]
MATRIX = {f"h{row}{column}": float(row == column) for row in "123" for column in "123"}
# The colour on a panel's canvas at a place in the clip's own coordinates.
PIXEL = """([panel, x, y]) => {
  const { canvas, clip } = state.views[panel];
  const at = axes(canvas, clip.bounds, { equal: true }).place([x, y]);
  paint();
  return [...canvas.getContext("2d").getImageData(...at, 1, 1).data.slice(0, 3)];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()


@pytest.fixture
def show(browser, tmp_path):
    """Open a report of some sections. A script error or a second request fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.endswith("report.html") or faults.append(request),
    }

    def show(*sections, **options):
        browser.goto(report.write(tmp_path / "report.html", *sections, **options).as_uri())
        return browser

    for event, handler in listeners.items():
        browser.on(event, handler)
    yield show
    for event, handler in listeners.items():
        browser.remove_listener(event, handler)
    assert not faults


def walkers(*names, frames=11):
    """In each clip, track a walks along y = 0 and b along y = 4, one unit a frame from frame 100."""
    x = torch.arange(frames).float().expand(len(names), 2, -1)
    positions = torch.stack([x, torch.tensor([[0.0], [4]]).expand_as(x)], -1)
    ids, first = (("a", "b"),) * len(names), (100,) * len(names)
    return gm.Clips(positions, names=names, track_ids=ids, first_frames=first)


def chances(*first):
    return torch.tensor([[p, 1 - p] for p in first])


def column(page, number):
    return page.locator(f"#rows td:nth-child({number})").all_text_contents()


def captions(page):
    return page.locator("#panels figcaption").all_text_contents()


def test_least_certain_come_first_and_the_list_sorts_filters_and_chooses(show):
    answer = Prediction(walkers("c10", "c9", "c2"), ("run", "pass"), chances(0.9, 0.45, 0.2))
    page = show(report.predictions(answer))
    assert (column(page, 1), column(page, 2)) == (["c9", "c2", "c10"], ["pass", "pass", "run"])
    page.click("#head th")
    assert column(page, 1) == ["c2", "c9", "c10"]
    page.keyboard.press("ArrowDown")
    assert captions(page) == ["Clip: c9"]
    page.fill("#filter", "RUN")
    assert (column(page, 1), captions(page)) == (["c10"], ["Clip: c10"])
    page.fill("#filter", "nothing")
    assert page.inner_text("#range") == "no rows"


def test_scrubbing_and_playing_move_the_coloured_tracks(show):
    page = show(report.predictions(Prediction(walkers("c"), participation=torch.tensor([[1.0, 0]]))))
    page.uncheck("#trails")
    page.fill("#time", "0.25")
    assert page.inner_text("#frame") == "frame 102.5"
    assert [page.evaluate(PIXEL, [0, 2.5, y]) for y in (0, 4)] == [ORANGE, GREY]
    assert page.evaluate(PIXEL, [0, 7.5, 0]) != ORANGE
    page.click("#play")
    page.locator("#frame", has_not_text="102.5").wait_for()
    page.click("#play")
    assert page.inner_text("#play") == "Play"


def test_exemplar_caution_and_metrics_stand_beside_the_clip(show):
    evidence, known = {"exemplar": ["k2", "k1"]}, walkers("k1", "k2").replace(labels=("run", "pass"))
    answer = Prediction(
        walkers("c", "d"), ("run", "pass"), chances(0.9, 0.6), None, evidence, ["", "too fast"]
    )
    metrics = {
        "accuracy": 0.75,
        "spread": float("nan"),
        "classes": ["run", "pass"],
        "confusion": [[3, 1], [0, 0]],
    }
    page = show(report.predictions(answer, metrics, known))
    assert captions(page) == ["Clip: d", "Nearest exemplar: k1 (run)"]
    assert page.inner_text("#caution") == "too fast"
    cells = page.locator("#metrics td").all_text_contents()
    assert cells == ["accuracy", "0.750", "3", "1", "0", "0"]


def test_the_source_is_moved_and_retimed_onto_its_target(show):
    table = pd.DataFrame({"source": "s", "target": ["t", "u"], "residual": [9, 1], **MATRIX, "h13": -2})
    frames = pd.DataFrame({"source": "s", "target": "t", "frame": range(100, 111)})
    warps, verdicts = frames.assign(source_frame=frames.frame + 2), ["reliable", "unreliable"]
    page = show(
        report.alignments(walkers("s", "t", "u"), table.assign(verdict=verdicts), warps, torch.rand(2, 5))
    )
    assert column(page, 2) == ["u", "t"]
    page.click("#rows tr:nth-child(2)")
    assert page.evaluate("state.views.map(view => view.frame(0.5))") == [105, 107]
    assert page.evaluate("state.views[0].ghost.tracks[1].points[7]") == pytest.approx([5, 4], abs=1e-3)


def test_a_hit_shows_its_stretch_and_its_track(show):
    table = pd.DataFrame({"query": "q", "clip": "long", "rank": [1], "start": 150, "end": 160, "track": "b"})
    page = show(
        report.figures([{"method": "energy"}]),
        report.matches(walkers("q"), walkers("long", frames=500), table),
    )
    assert page.is_hidden("#viewer")
    page.click("text=Search")
    assert page.evaluate("state.views[1].clip.bounds") == pytest.approx([50, 4, 60, 4], abs=0.01)
    assert page.evaluate(PIXEL, [1, 60, 4]) == ORANGE


def test_users_text_stays_text(show):
    name = '</script><!-- <b id="bold">$data & "é"</b>'
    clips = walkers(name).replace(labels=(name,), track_ids=((name, "b"),))
    metrics = {name: name, "classes": [name], "confusion": [[1]]}
    page = show(report.predictions(Prediction(clips, (name,), torch.ones(1, 1)), metrics), title=name)
    assert [page.title(), *column(page, 1), *column(page, 2)] == [name] * 3
    assert page.locator("#bold").count() == 0


def test_degenerate_clips_and_empty_results_draw(show):
    positions = torch.full((4, 2, 3, 2), torch.nan, dtype=torch.float64)
    positions[0, 0, 0], positions[1], positions[2] = 5, 1e18, 1e9 + torch.rand(2, 3, 2).double()
    clips, nothing = gm.Clips(positions), pd.DataFrame(columns=["query", "clip", "rank", "start", "end"])
    page = show(
        report.predictions(Prediction(clips, ("a",), torch.ones(4, 1))), report.matches(clips, clips, nothing)
    )
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    assert captions(page) == ["Clip: 3"]
    page.click("text=Search")
    assert page.inner_text("#range") == "no rows"


def test_ten_thousand_clips_are_thinned_and_listed_a_page_at_a_time(show, monkeypatch):
    monkeypatch.setattr(packing, "POINTS", 200_000)
    clips = walkers(*map(str, range(10_000)), frames=41)
    clips = clips.replace(positions=clips.positions + torch.arange(10_000.0)[:, None, None, None])
    page = show(report.predictions(Prediction(clips, ("a", "b"), chances(*[0.9] * 9999, 0.5))))
    assert (len(column(page, 1)), captions(page)) == (100, ["Clip: 9999"])
    points = page.evaluate("state.views[0].clip.tracks[1].points")
    assert (len(points), points[0], points[-1]) == (10, [9999, 10_003], [10_039, 10_003])
    page.click("#next")
    assert page.inner_text("#range") == "101\u2013200 of 10000"


def test_a_missing_column_is_named():
    with pytest.raises(gm.InputError, match="no column 'rank'"):
        report.matches(walkers("q"), walkers("c"), pd.DataFrame(columns=["query", "clip"]))


def test_the_report_needs_no_matplotlib():
    code = "import sys, gmm_torch.report; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
