"""Reads the files that commands are given, and writes those that they are asked for."""

import os
import sys
from functools import partial

from cluster.results import Problem
from cluster.text import decode
from web.core.cli import terminal

MAX_TEXT_BYTES = 512 * 1024


def unreadable(name: object, error: OSError) -> Problem:
    return Problem("cli.file", f"Cannot read {name}: {error.strerror}.", "Check the path.")


def unwritable(name: object, error: OSError) -> Problem:
    return Problem("cli.file", f"Cannot write {name}: {error.strerror}.", "Choose another path.")


def read_bytes(name: str, limit: int) -> bytes:
    try:
        with open(os.path.expanduser(name), "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise unreadable(name, error) from None


def read_bytes_or_stdin(name: str, limit: int) -> bytes:
    if name != "-":
        return read_bytes(name, limit)
    if terminal.can_ask():
        terminal.say("Paste the text, then press Ctrl-D on an empty line.")
    try:
        return sys.stdin.buffer.read(limit) if sys.stdin else b""
    except OSError as error:
        raise unreadable("stdin", error) from None


def read_text(name: str) -> str:
    raw = read_bytes(name, MAX_TEXT_BYTES + 1)
    if len(raw) > MAX_TEXT_BYTES:
        summary = f"{name} is larger than {MAX_TEXT_BYTES // 1024} KiB."
        raise Problem("cli.file", summary, "Check the path.")
    return decode(raw)


def write_new(name: str, content: bytes, mode: int = 0o666) -> None:
    """Write a file. Raise if it exists already."""
    try:
        with open(os.path.expanduser(name), "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(content)
    except OSError as error:
        raise unwritable(name, error) from None
