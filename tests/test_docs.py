"""The manual's shell commands run. Its Python examples are doctests: see conftest.py."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
