"""From the typed words to a verb's ``run``, by way of Hydra. Help needs neither torch nor Hydra."""

import os
import re
import sys
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

HELP = """\
gmm-torch: group motion on manifolds

  gmm-torch                                   demo: every method on simulated plays
  gmm-torch inspect  data.tracks=F            say what was understood -> tidy.parquet
  gmm-torch fit      method=M data.tracks=F [data.labels=F] [data.views=F] -> model.ckpt
  gmm-torch predict  model=F data.tracks=F    -> clips.csv, tracks.csv
  gmm-torch evaluate method=M data.tracks=F data.labels=F [split_by=game] -> metrics.json
  gmm-torch align    data.tracks=F pairs=F [correspondence=unknown|ids] -> alignments.csv, warps.csv
  gmm-torch align    source=VIDEO target=VIDEO [method.pixels=flow] -> the same, and overlay.mp4
  gmm-torch search   data.tracks=F query=F [top=N] -> matches.csv
  gmm-torch track    video=F                  corner tracks -> tracks.csv

M is dtim, driving_force, generative or nacc; evaluate also takes alignment and energy.
All take out=DIR, overwrite=true, seed=N, device=cpu|cuda, experiment=PRESET, method.SETTING=VALUE and
Hydra's -m for sweeps, which end in results.csv. fit and predict take devices=N for N GPUs or processes.
`gmm-torch VERB --help` lists a verb's settings and presets.
"""
VERBS = ("demo", "inspect", "fit", "predict", "evaluate", "align", "search", "track")
# The settings that name a file, a clip or a column, where 007 is no number and a comma may be part of it.
_TEXT = re.compile(
    r"model|pairs|query|index|video|source|target|split_by"
    r"|data\.(tracks|labels?|views|cuts|video|event|columns\.\w+)"
)
_QUOTED = r"""'.*'|".*\""""
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configuration inside the package; a checkout keeps it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def override(word: str, sweeping: bool) -> str:
    """A typed ``key=value`` in Hydra's grammar: paths as they stand, and method settings without a plus."""
    key, equals, value = word.partition("=")
    if not equals or key.startswith("-"):
        return word
    is_text = _TEXT.fullmatch(key.lstrip("+")) and value != "null"
    exists = os.path.exists(value) and (is_text or re.search(r"[^\w.+\-/]", value, re.ASCII))  # noqa: PTH110
    if key == "out":
        value = _quoted(os.path.expanduser(value[1:-1] if re.fullmatch(_QUOTED, value) else value))  # noqa: PTH111
    elif exists or value == ",":
        value = _quoted(value)
    elif is_text and not re.fullmatch(rf"\[.*\]|{_QUOTED}", value):
        choices = value.split(",") if sweeping else [value]
        value = ",".join(each if each == "null" else _quoted(each) for each in choices)
    return f"{'++' if key.startswith(('method.', 'tracker.', 'trainer.')) else ''}{key}={value}"


def _quoted(text: str) -> str:
    """Text as Hydra must be given it to pass it on unchanged."""
    plain = re.sub(r"(\\*)\$\{", lambda m: 2 * m[1] + r"\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: 2 * m[1] + (m[2] and r"\'"), plain) + "'"


def main(words: list[str] | None = None) -> None:
    """Run the command given by ``words``, by default the program's arguments."""
    words = sys.argv[1:] if words is None else words
    if words[:1] in (["-h"], ["--help"], ["help"]):
        print(HELP, end="")
        return
    if words == ["--version"]:
        print("gmm-torch", version("gmm-torch"))
        return
    named = bool(words) and "=" not in words[0] and not words[0].startswith("-")
    verb, words = (words[0], words[1:]) if named else ("demo", words)
    if verb not in VERBS:
        sys.exit(f"error: there is no command {verb!r}.\n\n{HELP}")
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(words))
    if sweeping and not any(word.startswith("out=") for word in words):
        words = [f"out=outputs/{verb}/{datetime.now():%Y-%m-%d_%H-%M-%S-%f}", *words]  # for all jobs
    flags_first = sorted(words, key=lambda word: word not in ("-m", "--multirun"))

    from gmm_torch.cli.job import launch

    launch(verb, CONF, [override(word, sweeping) for word in flags_first])
