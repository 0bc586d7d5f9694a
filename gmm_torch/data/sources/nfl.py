"""NFL tracking: the Big Data Bowl of 2019 and 2021-2025, and the Next Gen Stats highlights."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmm_torch.data import cells, columns, tables
from gmm_torch.data.cells import MISSING
from gmm_torch.data.names import find, key, usual
from gmm_torch.data.options import Options, Table
from gmm_torch.errors import InputError

FIELD = (120, 160 / 3)  # yards, end zones included
RATE = 10
WINDOW = 41  # the snap and four seconds
SNAPPED = f"{cells.OWN}snapped"  # a column that marks rows as cut and joined to their plays already
_STARTS = (  # in order of trust
    ("ball_snap", "snap_direct", "kickoff", "onside_kick", "free_kick"),
    ("snap", "autoevent_ballsnap", "autoevent_kickoff"),
)
_NUMBERS = {"frame", "frameid", "x", "y"}
_TEXT = {"gameid", "playid", "nflid", "event", "frametype", "playdirection", "team", "club"}
_HIGHLIGHTS = {"possessionflag", "playtype", "playdescription", "time", "season", "week", "displayname"}
_MIRRORED = {"run_left": "run_right", "run_right": "run_left"}


def recognises(names: list[str], options: Options) -> bool:
    """Whether a header is that of NFL tracking. With a column mapping it is read as any other table."""
    return not options.columns and {"gameid", "playid", "nflid", "event", "x", "y"} <= set(map(key, names))


def lists_plays(source: Table) -> bool:
    """Whether a table has a row a play, as ``plays.csv`` does."""
    keys = set(map(key, tables.peek(source)))
    return {"gameid", "playid"} <= keys and "clip" not in keys


def plan(names: list[str], options: Options) -> dict[str, type]:
    """The few columns that are worth parsing, with their kinds."""
    text = _TEXT | {key(options.label)} | (_HIGHLIGHTS if find(names, "possessionFlag") else set())
    return {name: str if key(name) in text else float for name in names if key(name) in text | _NUMBERS}


def rows(table: pd.DataFrame, folder: Path | None, plays: Table | None, options: Options) -> pd.DataFrame:
    """The tidy rows of each play's window, attacking +x, with the offence as participants."""
    if options.cuts is not None:
        raise InputError("NFL plays are cut by data.event, data.offset and data.window, not by data.cuts.")
    names = tables.header(table)
    is_highlight = find(names, "possessionFlag") is not None
    options.say(
        f"NFL {'highlights' if is_highlight else 'Big Data Bowl'} layout: plays are turned to attack +x."
    )
    game, player = _text(table, "gameId"), _text(table, "nflId")
    team = _text(table, "club" if find(names, "club") else "team")
    name = _text(table, "displayName") if is_highlight else team
    ball = player.isna() & cells.convert(name, lambda each: each.lower() in ("ball", "football"), True)
    if is_highlight:
        player = pd.Categorical(np.where(player.isna() & ~ball, name, player))
    player = player.add_categories("ball")
    player[ball] = "ball"
    tidy = table[[cells.FILE]].assign(
        clip=cells.join([game, _text(table, "playId")]),
        track=player,
        game=game,
        event=_events(table),
        direction=_text(table, "playDirection"),
        team=team,
    )
    for ours in ("frame", "x", "y"):
        if (theirs := usual(names, ours)) is None:
            raise InputError(f"{table[cells.FILE].cat.categories[0]} has no column frameId.")
        tidy[ours] = pd.Series(cells.numbers(table, theirs, options.decimal), tidy.index, copy=False)
    if options.label and (theirs := find(names, options.label)):
        tidy[theirs] = _text(table, theirs)
    if is_highlight:
        tidy = tidy.assign(**_highlight(table, tidy))
    tidy = columns.tidy(tidy, {ours: [ours] for ours in columns.OURS if ours in tidy}, "", options)
    tidy = _window(tidy, options)
    # What is known of a play or a side is worked out for one row of each stretch, then spread over it.
    sides = tidy["offence"].to_numpy() if is_highlight else tidy["team"].array.codes
    starts, lengths = cells.runs(tidy["clip"].array.codes, sides)
    runs = tidy.iloc[starts]
    if not is_highlight or plays is not None:
        runs = _with_plays(runs, folder, plays, options)
    runs = _with_offence(runs, options)
    spread = {name: tidy[name] if name in tidy else runs[name].array.repeat(lengths) for name in runs}
    return _turned(pd.DataFrame(spread, tidy.index, copy=False))


def _text(table: pd.DataFrame, name: str) -> pd.Categorical:
    """A column in which NA and None mean nothing; all missing if the table lacks it."""
    column = find(tables.header(table), name)
    return cells.text(table, column, MISSING) if column else cells.categories(np.full(len(table), -1), [])


def _events(table: pd.DataFrame) -> pd.Categorical:
    """The events, with "snap" where only the frameType of 2025 marks it."""
    event = _text(table, "event")
    if not find(tables.header(table), "frameType"):
        return event
    snap = cells.convert(_text(table, "frameType"), lambda name: name.lower() == "snap", False) & event.isna()
    return cells.categories(np.where(snap, len(event.categories), event.codes), [*event.categories, "snap"])


def _per_play(rows: pd.DataFrame, values: np.ndarray, statistic: str) -> np.ndarray:
    """For each row, a statistic over its play of the values that are not NaN."""
    plays = rows["clip"].array
    return pd.Series(values, copy=False).groupby(plays, observed=False).agg(statistic).to_numpy()[plays.codes]


def _highlight(table: pd.DataFrame, tidy: pd.DataFrame) -> dict[str, Any]:
    """The offence, labels and frames of highlights, which carry what other years keep in ``plays.csv``."""
    names = tables.header(table)
    kind, description = _text(table, "playType"), _text(table, "playDescription")
    kinds = cells.categories(kind.codes, [each.removeprefix("play_type_") for each in kind.categories])
    rushes = np.where(kinds == "rush", description.codes, -1)
    sides = cells.categories(rushes, [_run_side(each) for each in description.categories])
    scramble = cells.convert(description, lambda each: " scrambles " in each, False) & (kinds == "rush")
    label = pd.Series(np.where(kinds == "rush", cells.convert(sides, "run_{}".format, None), kinds))
    label[scramble | (kinds == "sack")] = "pass"  # the play that was called
    found = {
        "offence": cells.flags(table, find(names, "possessionFlag") or ""),
        "play_type": kinds,
        "run_side": sides,
        "label": pd.Categorical(label),
        "mirrored": pd.Categorical(label.replace(_MIRRORED)),
    } | {name: _text(table, name) for name in ("season", "week")}
    # Each track counts its own frames, so one that was seen earlier or had a gap is out of step with the
    # rest. The times are common to all, unless a spreadsheet has rewritten them.
    if any(re.match(r"\d{4}-.*:\d\d\.[1-9]", stamp) for stamp in _text(table, "time").categories):
        ticks = np.round(cells.times(table, find(names, "time") or "") * RATE)
        found["frame"] = ticks + np.round(_per_play(tidy, tidy["frame"].to_numpy() - ticks, "median"))
    return found


def _run_side(description: str) -> str | None:
    gap = re.search(r"(left|right) (?:end|tackle)|(?:left|right) guard|up the middle", description)
    return gap and (gap[1] or "inside")  # type: ignore[return-value]


def _window(rows: pd.DataFrame, options: Options) -> pd.DataFrame:
    frame, event = rows["frame"].to_numpy(), rows["event"].array
    play = rows["clip"].array
    start = np.full(len(play.categories), np.nan)
    for events in [(options.event.lower(),)] if options.event else _STARTS:
        marked = cells.convert(event, {name: name.lower() in events for name in event.categories}.get, False)
        marked |= options.event == "first"
        earliest = np.full_like(start, np.nan)
        np.fmin.at(earliest, play.codes[marked], frame[marked])
        start = np.where(np.isnan(start), earliest, start)
    elapsed, length = frame - (start + options.offset)[play.codes], options.window or WINDOW
    what, lacking = options.event or "snap", np.isnan(elapsed)
    cure = "(data.event=first starts at the first frame)"
    options.count(f"Left out, plays without a {what} {cure}", rows["clip"][lacking].nunique())
    reasons = {
        "of the ball": (rows["track"] == "ball").to_numpy() & (not options.ball),
        f"of plays without a {what}": lacking,
        f"outside the {length} frames from the {what}": (elapsed < 0) | (elapsed >= length),
    }
    return options.drop(rows.drop(columns="event"), reasons).assign(**{SNAPPED: True})


def _beside(folder: Path | None, stem: str) -> Path | None:
    paths = (
        []
        if folder is None
        else [*sorted(folder.iterdir()), *sorted(folder.resolve().parent.glob(f"{stem}.*"))]
    )
    return next((path for path in paths if tables.ENDING.sub("/", path.name).lower() == f"{stem}/"), None)


def _with_plays(
    runs: pd.DataFrame, folder: Path | None, plays: Table | None, options: Options
) -> pd.DataFrame:
    """``runs`` with the columns of ``plays.csv`` and ``games.csv``, looked for beside the tracks."""
    games = _beside(Path(plays).parent if isinstance(plays, str | Path) else None, "games")
    for source, ours, ids in (
        (_beside(folder, "plays") if plays is None else plays, "clip", ("gameId", "playId")),
        (games or _beside(folder, "games"), "game", ("gameId",)),
    ):
        if source is None:
            continue
        table = tables.load(source)
        file = table[cells.FILE].cat.categories[0]
        listed = cells.join([_text(table, name) for name in ids])
        cure = f"but every row needs {' and '.join(ids)}."
        cells.refuse(table.assign(gameId=listed), listed.isna(), "gameId", cure)
        twice = listed.duplicated() & ~table.duplicated().to_numpy()
        cells.refuse(
            table.assign(**{ours: listed}), twice, ours, "as in a different row. Delete one of them."
        )
        row_of = {name: row for row, name in enumerate(listed)}
        found = np.array([row_of.get(name, -1) for name in runs[ours]], int)
        options.say(f"{Path(file).name} is joined by {' and '.join(ids)}.")
        options.count(f"Plays that {Path(file).name} does not list", runs["clip"][found < 0].nunique())
        further = [name for name in tables.header(table) if name not in runs and key(name) != "playid"]
        facts = {name: cells.text(table, name, MISSING).take(found, allow_fill=True) for name in further}
        runs = runs.assign(**facts)
    return runs


def _with_offence(runs: pd.DataFrame, options: Options) -> pd.DataFrame:
    if "offence" in runs:
        flags = runs["offence"].to_numpy()
    else:
        # Teams are compared by their codes in one list of names. Until 2022 they are "home" and "away".
        wanted = ("team", "possessionTeam", "homeTeamAbbr", "visitorTeamAbbr")
        texts = [_text(runs, name) for name in wanted]
        names = ["home", "away", *{name.lower() for each in texts for name in each.categories}]
        team, owner, home, away = (
            cells.convert(t, lambda name: names.index(name.lower()), -1) for t in texts
        )
        team = np.where(team == 0, home, np.where(team == 1, away, team))
        flags = (team == owner) & (owner >= 0)
    known = _per_play(runs, flags == 1, "any")
    cure = "(it needs plays.csv, and before 2023 games.csv, beside the tracks)"
    options.count(f"Plays whose offence is not known {cure}", runs["clip"][~known].nunique())
    runs = runs.drop(columns=["team", "offence"], errors="ignore")
    return runs.assign(participant=np.where(known, flags == 1, -1).astype(np.int8))


def _turned(rows: pd.DataFrame) -> pd.DataFrame:
    """Give plays that go left half a turn, which keeps their left and right as they were."""
    x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
    sign = cells.convert(
        rows["direction"].array, lambda name: {"left": -1, "right": 1}.get(name.lower(), 0), 0
    )
    if not sign.all():  # 2019 does not say, but the offence lines up behind the ball and the defence beyond
        frame = rows["frame"].to_numpy()
        opening = np.where((frame == _per_play(rows, frame, "min")) & (rows["track"] != "ball"), x, np.nan)
        defence, offence = (
            _per_play(rows, np.where(rows["participant"] == n, opening, np.nan), "mean") for n in (0, 1)
        )
        sign = np.where(sign == 0, np.sign(defence - offence), sign)
        cure = "whose direction is not known. Put plays.csv and games.csv beside the tracks."
        cells.refuse(rows, np.isnan(sign), "clip", cure)
    turned = {
        axis: np.subtract(size, v, out=v.copy(), where=sign < 0)
        for axis, v, size in zip("xy", (x, y), FIELD, strict=True)
    }
    rows = rows.assign(**{axis: pd.Series(values, rows.index, copy=False) for axis, values in turned.items()})
    return rows.drop(columns=["direction", *(["participant"] if (rows["participant"] < 0).all() else [])])
