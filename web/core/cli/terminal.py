"""Writes to the terminal, asks questions on it, and reads passwords."""

import getpass
import os
import signal
import sys
from collections.abc import Iterable
from typing import TextIO

from cluster.results import Problem
from cluster.text import CONTROLS

MAX_PASSWORD_BYTES = 1024
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def harmless(text: str) -> str:
    """Replace the control characters with which a node's text could redraw the screen."""
    return CONTROLS.sub("\ufffd", text)


def write(text: str, stream: TextIO, end: str = "\n") -> bool:
    """Print the text. Return False if the reader, such as `head`, has just closed the pipe.

    What is written after that is dropped.
    """
    encoding = stream.encoding or "utf-8"
    printable = harmless(text).encode(encoding, "replace").decode(encoding)
    try:
        print(printable, end=end, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def say(text: str) -> None:
    write(text, sys.stderr)


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def confirm(question: str, details: Iterable[str] = ()) -> None:
    """Show the details and ask the question. Raise unless the answer is yes."""
    if not can_ask():
        summary = (
            "This needs your consent, and there is no terminal to ask on. Nothing was changed."
        )
        raise Problem("cli.confirm", summary, "Pass --yes.")
    write("\n".join([*details, f"{question} [y/N] "]), sys.stderr, end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        fix = "To go ahead, run it again and say y."
        raise Problem("cli.declined", "You declined, so nothing was changed.", fix)


def ask_password(prompt: str) -> str:
    try:
        return getpass.getpass(harmless(prompt))
    except EOFError:
        return ""


def password_from_stdin(flag: str = "--password-stdin", prompt: str = "Password: ") -> str:
    """Return the first line of stdin. Spaces around it are part of the password."""
    if can_ask():
        return ask_password(prompt)
    raw = sys.stdin.buffer.readline(MAX_PASSWORD_BYTES + 3).removesuffix(b"\n").removesuffix(b"\r")
    fix = "Pipe in the password as one line of UTF-8."
    if not 0 < len(raw) <= MAX_PASSWORD_BYTES:
        summary = f"{flag} needs from 1 to {MAX_PASSWORD_BYTES} bytes on stdin."
        raise Problem("cli.password", summary, fix)
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem("cli.password", "The password on stdin is not UTF-8.", fix) from None
