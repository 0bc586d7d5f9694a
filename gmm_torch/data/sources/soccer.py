"""Soccer, in metres: any provider that kloppy reads, and the Last Row table."""

from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmm_torch.data import cells, columns
from gmm_torch.data.names import find, key
from gmm_torch.data.options import Options
from gmm_torch.data.tables import header, load
from gmm_torch.errors import InputError

PITCH = (105, 68)  # where the provider does not say
WINDOW_SECONDS = 10
# kloppy's module and function for each provider, and the files that it takes, in order.
PROVIDERS = {
    "metrica": ("metrica", "load_tracking_csv", "HOME,AWAY"),
    "metrica_epts": ("metrica", "load_tracking_epts", "META,RAW"),
    "pff": ("pff", "load_tracking", "META,ROSTER,RAW"),
    "secondspectrum": ("secondspectrum", "load", "META,RAW"),
    "skillcorner": ("skillcorner", "load", "META,RAW"),
    "sportec": ("sportec", "load_tracking", "META,RAW"),
    "statsperform": ("statsperform", "load_tracking", "MA1,MA25"),
    "tracab": ("tracab", "load", "META,RAW"),
}
_WHOLE = {"only_alive": False}  # some loaders would silently skip the frames in which the ball is dead


def is_dataset(tracks: Any) -> bool:
    """Whether this is a kloppy dataset, told without importing kloppy."""
    return type(tracks).__name__ == "TrackingDataset"


def rows(tracks: Any, options: Options) -> pd.DataFrame:
    """The tidy rows of a kloppy dataset or a provider's files: a recording a period, with y upward.

    The team that has the ball takes part. Unless ``options`` say how to cut, they get a default window.
    """
    dataset = tracks if is_dataset(tracks) else _open(tracks, options)
    pitch = dataset.metadata.pitch_dimensions
    sightings = []
    for frame in dataset.frames:
        when = (frame.period.id, frame.frame_id, frame.timestamp.total_seconds())
        owner = frame.ball_owning_team
        for player, data in frame.players_data.items():
            flag = -1 if owner is None else int(player.team == owner)
            sightings.append((*when, str(player.player_id), flag, *_point(data.coordinates)))
        if frame.ball_coordinates is not None:
            sightings.append((*when, "ball", -1 if owner is None else 0, *_point(frame.ball_coordinates)))
    table = pd.DataFrame(sightings, columns=["clip", "frame", "time", "track", "participant", "x", "y"])
    x, y = ((table[name] - d.min) / (d.max - d.min) for name, d in (("x", pitch.x_dim), ("y", pitch.y_dim)))
    downward = dataset.metadata.coordinate_system.vertical_orientation.name == "TOP_TO_BOTTOM"
    table["x"] = x * (pitch.pitch_length or PITCH[0])
    table["y"] = (1 - y if downward else y) * (pitch.pitch_width or PITCH[1])
    if (table["participant"] < 0).all():
        del table["participant"]
    rate = dataset.metadata.frame_rate
    if options.window is None and options.cuts is None and rate:
        options.window = WINDOW_SECONDS * rate
    options.say(f"Soccer through kloppy, in metres at {rate} Hz.")
    if not options.ball:
        table = options.drop(table, {"of the ball": (table["track"] == "ball").to_numpy()})
    table = load(table, name=options.provider or "kloppy")
    return columns.tidy(table, columns.choose(header(table), options), "", options)


def _point(point: Any) -> tuple[float, float]:
    return (np.nan, np.nan) if point is None else (point.x, point.y)


def _open(tracks: Any, options: Options) -> Any:
    if options.provider not in PROVIDERS:
        raise InputError(f"data.provider is {options.provider!r}; it can be {', '.join(PROVIDERS)}.")
    module, function, order = PROVIDERS[options.provider]
    usage = f"data.provider={options.provider} takes data.tracks=[{order}]"
    if not isinstance(tracks, list | tuple) or len(tracks) != len(order.split(",")):
        raise InputError(f"{usage}.")
    paths = [Path(path).expanduser() for path in tracks]
    if absent := [path for path in paths if not path.is_file()]:
        raise InputError(f"{absent[0]}: there is no such file.")
    try:
        loader = getattr(import_module(f"kloppy.{module}"), function)
    except ImportError as error:
        raise InputError("Soccer files need kloppy: pip install 'gmm-torch[soccer]'.") from error
    try:
        return loader(
            *paths, **{name: v for name, v in _WHOLE.items() if name in signature(loader).parameters}
        )
    except Exception as error:  # kloppy passes on whatever its parsers raise
        raise InputError(f"kloppy cannot read {', '.join(map(str, paths))}: {error!r}. {usage}.") from error


def last_row(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """A Last Row table in metres, with the attack as participants. Any other table as it is."""
    names = header(table)
    if not {"player", "frame", "x", "y", "team", "edgecolor", "bgcolor"} <= set(map(key, names)):
        return table
    player, x, y, team = (find(names, name) or name for name in ("player", "x", "y", "team"))
    options.say(f"Last Row layout: coordinates of 0-100 become metres on a {PITCH[0]} x {PITCH[1]} pitch.")
    metres = {
        n: cells.numbers(table, n, options.decimal) * size / 100
        for n, size in zip((x, y), PITCH, strict=True)
    }
    attacks = cells.convert(cells.text(table, team), lambda name: int(name.lower() == "attack"), -1)
    table, ball = table.assign(participant=attacks, **metres), cells.numbers(table, player, ".") == 0
    return table if options.ball else options.drop(table, {"of the ball": ball})
