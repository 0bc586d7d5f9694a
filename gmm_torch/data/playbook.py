"""Formations and plays for the simulator, in yards from the ball. The offence attacks +x; its left is +y."""

# Each play and its mirror image: the five types of Li (2011), section 3.4.
MIRRORED = {
    "combo_dropback": "combo_dropback",
    "hitch_dropback": "hitch_dropback",
    "middle_run": "middle_run",
    "wideleft_run": "wideright_run",
    "wideright_run": "wideleft_run",
}

# Roles 0-4 are the line, then come the quarterback, back, tight end, two wide receivers and the slot.
QUARTERBACK, BACK = 5, 6
_LINE = [(-0.4, 0), (-0.9, 1.4), (-0.9, -1.4), (-1.2, 2.9), (-1.2, -2.9)]
FORMATIONS = [
    [*_LINE, (-1.4, 0), (-7.5, 0), (-1.2, -4.4), (-0.8, 15), (-1.8, -14), (-4.5, 0)],  # I
    [*_LINE, (-1.4, 0), (-7, 0), (-1.2, -4.4), (-0.8, 16), (-1.8, -14), (-2, 9)],  # single back
    [*_LINE, (-1.4, 0), (-7, 0), (-1.2, -4.4), (-0.8, 9), (-1.8, -7), (-1.8, 4.5)],  # tight
    [*_LINE, (-5, 0), (-5.5, 2), (-1.2, -4.4), (-0.8, 17), (-1.8, -16), (-2, 10)],  # shotgun
    [*_LINE, (-5, 0), (-5.5, -2), (-1.8, -7), (-0.8, 15), (-0.8, -18), (-2, -12)],  # trips
]

# A route is how far a player has gone (forward, sideways) after 1, 2, 3 and 4 seconds. Sideways means
# outward on a pass and toward the ball carrier's side on a run.
_POCKET = [(-1.3, 0.3), (-2.8, 0.6), (-3.8, 0.4), (-4.3, 0.2)]
_DROP = [(-2.3, 0), (-4.3, 0), (-3.9, 0), (-3, 0.5)]
_FLAT = [(1, 1.5), (3.5, 5), (6, 9), (8, 12)]
_PROTECT = [(0.8, 0.6), (1.2, 1.2), (0.8, 1.5), (1, 2)]
_HITCH = [(3, 0), (8.5, 0.3), (8, -0.8), (7, -1.5)]
_GO = [(3, 0.2), (9.5, 0.8), (17, 1), (25, 1)]
_POST = [(3, 0), (9.5, 0), (15.5, -3), (21, -8)]
_OUT = [(3, 0), (8, 0.5), (9.5, 5), (10, 10)]
_CROSS = [(2.5, -0.5), (5, -4.5), (6, -11), (7, -17)]
_DRIVE = [(0.9, 0.3), (2, 0.6), (3.2, 0.8), (4.2, 1)]
_REACH = [(0.3, 1.3), (1.2, 3.8), (2.4, 6), (3.6, 7.8)]
_FAKE = [(-1.8, 0.4), (-3.2, -0.8), (-3.5, -2.8), (-2.5, -4)]
_STALK = [(2.5, 0), (6, 0.4), (8, 1), (9, 2)]
_DIVE = [(1.8, 0.3), (6, 0.8), (10, 1), (13, 1.3)]
_SWEEP = [(0.8, 2.2), (3, 7.5), (7, 12), (12.5, 14.5)]


def _play(line: list, quarterback: list, *others: tuple[list, list]) -> list:
    return [(line, line)] * len(_LINE) + [(quarterback, quarterback), *others]


# For each play and role, two routes of which the player runs one.
_WIDE = _play(
    _REACH, _FAKE, (_SWEEP, _SWEEP), (_REACH, _STALK), (_STALK, _GO), (_STALK, _HITCH), (_SWEEP, _STALK)
)
ROUTES = [
    _play(_POCKET, _DROP, (_PROTECT, _FLAT), (_OUT, _HITCH), (_POST, _GO), (_GO, _HITCH), (_CROSS, _OUT)),
    _play(
        _POCKET, _DROP, (_PROTECT, _FLAT), (_HITCH, _OUT), (_HITCH, _HITCH), (_HITCH, _GO), (_HITCH, _FLAT)
    ),
    _play(_DRIVE, _FAKE, (_DIVE, _DIVE), (_DRIVE, _STALK), (_STALK, _GO), (_STALK, _HITCH), (_DIVE, _STALK)),
    _WIDE,
    _WIDE,
]
SIDES = [0, 0, 0, 1, -1]  # where the ball goes; 0 is either side
RUNS = [False, False, True, True, True]

# A row a defender: the role he marks, his depth, the share of that player's width at which he lines up, and
# how much of the way to the ball he has gone by the end of a pass and of a run.
DEFENCE = [
    (1, 1.0, 1.0, 0.45, 0.35),  # line
    (2, 1.0, 1.0, 0.45, 0.35),
    (3, 1.0, 1.4, 0.6, 0.5),
    (4, 1.0, 1.6, 0.6, 0.5),
    (6, 4.8, 0.5, 0.0, 0.9),  # linebackers
    (7, 4.5, 0.9, 0.0, 0.8),
    (10, 4.5, 0.9, 0.0, 0.7),
    (8, 5.0, 1.0, 0.0, 0.4),  # corners
    (9, 5.0, 1.0, 0.0, 0.4),
    (8, 13.0, 0.45, 0.0, 0.6),  # safeties
    (9, 11.0, 0.5, 0.0, 0.6),
]
