"""The manual's shell commands and gallery scripts run, and its API page is complete.

Its Python examples are doctests: see conftest.py.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import truncsurv as ts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GALLERY = sorted((ROOT / "docs/gallery").glob("*.py"))


def commands(text):
    """The arguments of each ``truncsurv`` command in the console and sh blocks of a page."""
    blocks = re.findall(r"^ *```(?:console|sh)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    lines = re.findall(r"^ *(?:\$ )?truncsurv (.*)", "".join(blocks).replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def test_commands_are_found_in_shell_blocks_only():
    text = "```console\n$ truncsurv a \\\n  'b c'\nresult\n```\n```text\ntruncsurv d\n```\n```sh\ntruncsurv e # f\n```"
    assert commands(text) == [["a", "b c"], ["e"]]


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_of_a_page_succeed(page, command):
    for arguments in commands(page.read_text(encoding="utf-8")):
        status, _, errors = command(*arguments)
        assert status == 0, f"truncsurv {shlex.join(arguments)}\n{errors}"


@pytest.mark.parametrize("script", GALLERY, ids=lambda script: script.name)
def test_gallery_script_prints_and_draws_what_its_page_shows(script, scratch, capsys):
    runpy.run_path(str(script))
    printed = " ".join(capsys.readouterr().out.split())
    sections = (ROOT / "docs/gallery.md").read_text(encoding="utf-8").split("\n## ")
    (section,) = [section for section in sections[1:] if f"(gallery/{script.name})" in section]
    quoted = re.findall(r"`([^`]* \+/- [^`]*)`", section)
    assert quoted
    assert [estimate for estimate in quoted if estimate not in printed] == []
    assert f"(figures/{script.stem}.png)" in section
    assert (scratch / f"{script.stem}.png").is_file()


def test_api_page_lists_every_export():
    listed = {word.lstrip("~") for word in (ROOT / "docs/api.md").read_text(encoding="utf-8").split()}
    assert {*ts.__all__, *(f"lf.{name}" for name in ts.lf.__all__)} - listed == {"lf"}
