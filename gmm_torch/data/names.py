"""The names that columns usually have."""

import re
from collections.abc import Iterable
from functools import lru_cache

from gmm_torch.errors import InputError

# Our name, then the others in order of preference, all as :func:`key` spells them.
USUAL = {
    "clip": "clip clipid clipname playid play sequenceid sequence seq sceneid scene videoid video",
    "track": "track trackid playerid player nflid objectid object agentid agent pedestrianid pedid "
    "personid vehicleid particleid particle individual id",
    "frame": "frame frameid framenumber frameno frameindex frameidx",
    "time": "time timestamp t seconds times timems",
    "x": "x posx xpos positionx xposition centrex centerx xcentre xcenter cx",
    "y": "y posy ypos positiony yposition centrey centery ycentre ycenter cy",
    "left": "left bbleft bboxleft",
    "top": "top bbtop bboxtop",
    "width": "width bbwidth bboxwidth w",
    "height": "height bbheight bboxheight h",
    "participant": "participant",
    "role": "role",
    "label": "label",
    "mirrored": "mirrored",
    "game": "game gameid matchid match",
    "recording": "recording period periodid",
    "start": "start startframe",
    "end": "end endframe",
    "start_time": "starttime",
    "end_time": "endtime",
}
VIEW = [f"h{row}{column}" for row in "123" for column in "123"]
KNOWN = {*" ".join(USUAL.values()).split(), *VIEW, "source", "target", "hometeamabbr"}


@lru_cache(8192)
def key(name: object) -> str:
    """A header without case, spaces, punctuation or a unit in brackets: "Frame ID" and "frame.id" agree."""
    return re.sub(r"(?<=.)[(\[].*[)\]]|[\W_]", "", str(name)).lower()


def distinct(names: list[str]) -> list[str]:
    """Repeated names told apart by their position, in brackets so that they still clash when asked for."""
    return [name if name and names.count(name) == 1 else f"{name}({n + 1})" for n, name in enumerate(names)]


def find(columns: Iterable[str], name: str) -> str | None:
    """The column that is called ``name`` however it is spelled, if there is one."""
    found = [column for column in columns if key(column) == key(name)]
    if len(found) < 2:
        return found[0] if found else None
    if found.count(name) != 1:
        raise InputError(f"The columns {' and '.join(found)} could each be {name}. Rename or delete one.")
    return name


def usual(columns: Iterable[str], name: str) -> str | None:
    """The column that has our ``name`` or, failing that, one of its usual others."""
    columns = list(columns)
    keys = set(map(key, columns))
    return next((find(columns, other) for other in USUAL.get(name, key(name)).split() if other in keys), None)
