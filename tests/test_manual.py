"""The manual's code and the notebooks run, and its links lead somewhere.

A block fenced as ``python`` is run after the page's earlier ones. One fenced as ``py`` needs files.
"""

import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from hydra import compose, initialize_config_dir

from gmm_torch.cli.job import build

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "path", [p for p in (*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))) if blocks(p)], ids=lambda p: p.name
)
def test_code_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {}
    for block in blocks(path):
        exec(compile(block, path.name, "exec"), names)
    plt.close("all")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files(path):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", path.read_text(encoding="utf-8"))
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize("preset", sorted(path.stem for path in ROOT.glob("conf/experiment/*.yaml")))
def test_a_preset_builds_the_method_that_it_is_named_for(preset):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        assert preset.startswith(build(compose("evaluate", [f"experiment={preset}"]).method).name)
