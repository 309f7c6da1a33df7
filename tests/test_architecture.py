"""The rules of docs/architecture.md that a machine can check, and docs that mirror code."""

import re
import subprocess
import sys

import pytest

import pycaffe_lite
from pycaffe_lite.cli import COMMANDS
from pycaffe_lite.layer_types import REGISTRY

from support import ROOT

PACKAGE = ROOT / "pycaffe_lite"
PAGES = [path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md")]
WITHOUT_TORCH = ["errors", "glog", "rng", "formats", "data", "drawing", "log_tools", "cli"]


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_the_lower_parts_and_the_command_line_load_without_torch():
    modules = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for path in PACKAGE.rglob("*.py")
        if part_of(path) in WITHOUT_TORCH
    ]
    code = f"import sys, {', '.join(modules)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_command_line_loads_without_numpy():
    """It would double the time that `--help` takes."""
    code = "import sys, pycaffe_lite.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_layer_pages_list_the_registry():
    own = [kind for kind, layer in REGISTRY.items() if not hasattr(layer, "custom")]
    pages = [ROOT / "docs/layers.md", *ROOT.glob("docs/forks/*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"(?m)^\| `([A-Z]\w+)` \|", text)) == set(own)


@pytest.mark.parametrize("name", pycaffe_lite.__all__)
def test_public_names_exist_and_are_documented(name):
    assert hasattr(pycaffe_lite, name)
    assert re.search(rf"`{name}\b", (ROOT / "docs/python.md").read_text(encoding="utf-8"))


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_and_flags_are_documented(command, cli):
    (page,) = [page for page in PAGES if f"\n## {command}\n" in page]
    for flag in set(re.findall(r"(?m)^  (--[\w-]+)", cli(command, "--help").out)):
        assert re.search(rf"`{flag}(?![\w-])", page), flag


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*/README.md")]:
        text = page.read_text(encoding="utf-8")
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
