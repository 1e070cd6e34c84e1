from __future__ import annotations

from pathlib import Path

import pytest

from claude_tmux.claude.shim import behind_shim
from claude_tmux.errors import CLINotFoundError

PACKAGE = "node_modules/@anthropic-ai/claude-code"
# The lines that matter in what npm 11 writes: for a program, and for a script such as the cli.js
# of older versions.
PROLOGUE = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nCALL :find_dp0\n"
GLOBAL = r'"%dp0%\node_modules\@anthropic-ai\claude-code\bin\claude.exe"   %*'
LOCAL = r'"%dp0%\..\@anthropic-ai\claude-code\bin\claude.exe"   %*'
THROUGH_NODE = r"""IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
)
endLocal & "%_prog%"  "%dp0%\node_modules\@anthropic-ai\claude-code\cli.js" %*"""


@pytest.fixture
def prefix(tmp_path: Path) -> Path:
    return tmp_path / "Zoë & 100% npm"


@pytest.fixture
def program(prefix: Path) -> Path:
    path = prefix / PACKAGE / "bin/claude.exe"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"MZ\x90\x00")
    return path


def write_shims(folder: Path, command: str) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "claude").write_text("#!/bin/sh\n")
    (folder / "claude.ps1").write_text("#!/usr/bin/env pwsh\n")
    (folder / "claude.cmd").write_text(f"{PROLOGUE}{command}\n", newline="\r\n")
    return folder / "claude.cmd"


@pytest.mark.parametrize("name", ["claude.cmd", "claude.ps1", "claude"])
def test_each_of_npms_shims_leads_to_the_program(prefix: Path, program: Path, name: str) -> None:
    write_shims(prefix, GLOBAL)
    assert behind_shim(str(prefix / name)) == str(program)


def test_an_extension_in_capitals_as_pathext_has_it(prefix: Path, program: Path) -> None:
    shim = write_shims(prefix, GLOBAL).rename(prefix / "claude.CMD")
    assert behind_shim(str(shim)) == str(program)


@pytest.mark.parametrize("command", [LOCAL, "@" + LOCAL.replace("%dp0%", "%~dp0")])
def test_a_projects_own_install(prefix: Path, program: Path, command: str) -> None:
    shim = write_shims(prefix / "node_modules/.bin", command)
    assert behind_shim(str(shim)) == str(program)


@pytest.mark.parametrize("name", ["claude.exe", "claude", "2.1.358"])
def test_a_program_is_left_alone(tmp_path: Path, name: str) -> None:
    assert behind_shim(str(tmp_path / name)) == str(tmp_path / name)


@pytest.mark.usefixtures("program")
@pytest.mark.parametrize(
    "command", [THROUGH_NODE, GLOBAL.replace("%*", "--model opus %*"), f"REM {GLOBAL}"]
)
def test_a_script_that_does_something_else_is_refused(prefix: Path, command: str) -> None:
    with pytest.raises(CLINotFoundError, match=r"give the path of claude\.exe"):
        behind_shim(str(write_shims(prefix, command)))


def test_an_install_whose_script_did_not_run(prefix: Path, program: Path) -> None:
    program.write_text('echo "Error: claude native binary not installed." >&2\n')
    with pytest.raises(CLINotFoundError, match="Reinstall"):
        behind_shim(str(write_shims(prefix, GLOBAL)))


def test_a_shim_that_outlived_its_package(prefix: Path) -> None:
    with pytest.raises(CLINotFoundError, match="Reinstall"):
        behind_shim(str(write_shims(prefix, GLOBAL)))
