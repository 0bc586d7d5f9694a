"""A sweep's jobs, wherever they ran, gathered into one ``results.csv``."""

import json
import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from gmm_torch.files import atomic

RECORD = "job.json"


def record(out: Path, overrides: list[str], outcome: dict[str, Any]) -> None:
    """Leave a job's typed settings and its outcome in its folder, for :class:`Results` to find."""
    pairs = (word.lstrip("+").partition("=") for word in overrides)
    settings = {key: value.strip("'") for key, _, value in pairs}
    metrics = out / "metrics.json"
    figures = json.loads(metrics.read_text("utf-8")) if metrics.exists() and "error" not in outcome else {}
    scalars = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    with atomic(out / RECORD) as scratch:
        scratch.write_text(json.dumps({"settings": settings, "outcome": outcome | scalars}, indent=1))


class Results(Callback):
    """Writes a row for each job: the settings in which the jobs differ, then its figures or its error."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self.folder = Path(config.hydra.sweep.dir)
        if self.folder.is_file():
            sys.exit(f"error: out={self.folder} is a file. Name a folder.")
        earlier = [*self.folder.glob("results.csv"), *self.folder.glob(f"*/{RECORD}")]
        if earlier and not config.overwrite:
            sys.exit(f"error: {earlier[0]} exists already. Choose another out=, or add overwrite=true.")
        for path in earlier:
            path.unlink()

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        import pandas as pd

        from gmm_torch.data.tables import write_table

        jobs = {
            int(path.parent.name): json.loads(path.read_text()) for path in self.folder.glob(f"*/{RECORD}")
        }
        index = pd.Index(sorted(jobs), name="job")
        settings, outcomes = (
            pd.DataFrame([jobs[n][part] for n in index], index) for part in ("settings", "outcome")
        )
        varied = settings.loc[:, settings.nunique(dropna=False) > 1]
        table = varied.join(outcomes.drop(columns=varied.columns, errors="ignore").dropna(axis=1, how="all"))
        write_table(table.reset_index(), self.folder / "results.csv")
        shown = [name for name in table if name in (*varied, "figure", "seconds")]
        print(table[shown].reset_index().to_string(index=False, na_rep="", float_format="{:.3f}".format))
        print(f"The whole table is {self.folder / 'results.csv'}")
        if "error" in table:
            failed = table["error"].dropna()
            sys.exit(
                f"error: {len(failed)} of {len(table)} jobs failed. Job {failed.index[0]}: {failed.iloc[0]}"
            )
