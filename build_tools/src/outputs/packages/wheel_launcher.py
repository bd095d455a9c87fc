"""Starts the programs of the tree that this package holds. PREFIX is that tree's folder."""

from __future__ import annotations

import csv
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
PREFIX = _PACKAGE / "tree"
_LAYOUT = json.loads((_PACKAGE / "layout.json").read_text(encoding="utf-8"))


def _make_links() -> None:
    """A wheel holds no links and no empty folders, so the first import makes them."""
    hardlinks, symlinks = _LAYOUT["hardlinks"], _LAYOUT["symlinks"]
    folders = [name for name in _LAYOUT["folders"] if not (PREFIX / name).is_dir()]
    missing = [name for name in [*hardlinks, *symlinks] if not os.path.lexists(PREFIX / name)]
    for name in folders:
        (PREFIX / name).mkdir(parents=True, exist_ok=True)
    if not missing:
        return
    # pip removes what RECORD lists.
    with open(_PACKAGE.parent / _LAYOUT["dist_info"] / "RECORD", "a", encoding="utf-8", newline="") as record:
        csv.writer(record).writerows([f"{_PACKAGE.name}/tree/{name}", "", ""] for name in missing)
    for name in missing:
        (PREFIX / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            if name in hardlinks:
                os.link(PREFIX / hardlinks[name], PREFIX / name)
            else:
                os.symlink(symlinks[name], PREFIX / name)
        except FileExistsError:
            pass  # Another program of the tree has started at the same time.


def _first_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE for itself in the C locale, which the program must not inherit."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environb)
    return {name: value for name, _, value in (entry.partition(b"=") for entry in entries) if name}


def _start(command: str, stored: str) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    environment = _first_environment()
    environment[b"ROCKWRIGHT_WHEEL_PYTHON"] = os.fsencode(sys.executable)
    path = PREFIX / "bin" / command
    file = path if path.exists() else PREFIX / stored
    with open(file, "rb") as content:
        is_python = re.fullmatch(rb"#! ?\S*/(env )?python3?\s*", content.readline(80))
    if is_python:
        os.execve(sys.executable, [sys.executable, str(file), *sys.argv[1:]], environment)
    os.execve(file, [str(path), *sys.argv[1:]], environment)


def __getattr__(name: str) -> Callable[[], None]:
    """The entry point program_N starts the program with that number."""
    kind, _, number = name.partition("_")
    if kind != "program" or not number.isdigit():
        raise AttributeError(name)
    return lambda: _start(*_LAYOUT["programs"][int(number)])


try:
    _make_links()
except OSError as error:
    print(
        f"warning: cannot make the links in {PREFIX}: {error}\n  run `python -c 'import {__name__}'` once as its owner",
        file=sys.stderr,
    )
