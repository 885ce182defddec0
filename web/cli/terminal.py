"""Writing to the terminal, asking on it, and reading a password."""

import getpass
import os
import sys
from typing import TextIO

from cluster.results import Problem
from cluster.text import CONTROLS

MAX_PASSWORD_BYTES = 1024


def harmless(text: str) -> str:
    return CONTROLS.sub("\ufffd", text)


def write(text: str, stream: TextIO, end: str = "\n") -> bool:
    """False the first time that the reader, such as `head`, has had enough. What is written later is dropped."""
    encoding = stream.encoding or "utf-8"
    try:
        print(
            harmless(text).encode(encoding, "replace").decode(encoding),
            end=end,
            file=stream,
            flush=True,
        )
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def say(text: str) -> None:
    write(text, sys.stderr)


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def confirm(question: str) -> None:
    """Returns only on a yes."""
    if not can_ask():
        summary = (
            "This needs your consent, and there is no terminal to ask on. Nothing was changed."
        )
        raise Problem("cli.confirm", summary, "Pass --yes.")
    write(f"{question} [y/N] ", sys.stderr, end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Problem(
            "cli.declined",
            "You declined, so nothing was changed.",
            "To go ahead, run it again and say y.",
        )


def ask_password(prompt: str) -> str:
    try:
        return getpass.getpass(harmless(prompt))
    except EOFError:
        return ""


def password_from_stdin(flag: str = "--password-stdin") -> str:
    """The first line. Spaces around it are part of the password."""
    if can_ask():
        return ask_password("Password: ")
    raw = sys.stdin.buffer.readline(MAX_PASSWORD_BYTES + 3).removesuffix(b"\n").removesuffix(b"\r")
    fix = "Pipe in the password as one line of UTF-8."
    if not 0 < len(raw) <= MAX_PASSWORD_BYTES:
        raise Problem(
            "cli.password", f"{flag} needs from 1 to {MAX_PASSWORD_BYTES} bytes on stdin.", fix
        )
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem("cli.password", "The password on stdin is not UTF-8.", fix) from None
