"""Splits a log line into its level and its message, whichever logger wrote it."""

import re
from typing import Literal, NamedTuple

from cluster.text import CONTROLS, tidy

READY = r"Application startup complete|server is listening on|server is fired up and ready"
VLLM = re.compile(
    r"\((?:APIServer|EngineCore|Worker)\w* pid=\d|(?:INFO|WARNING|ERROR) \d\d-\d\d [\d:]{8}"
    r" \[?[\w/]+\.py:\d+\]"
    r"|Loading safetensors |vLLM is using nccl"
)
_SERVING = re.compile(rf"{READY}|POST /\S+ (?:HTTP/[\d.]+\"|[\d.]+) [24]\d\d\b")

_ESCAPES = re.compile(
    r"(?:\x1b|\^\[)\[[0-?]{0,40}[ -/]?[@-~]"
    r"|\x1b\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\x1b[()][A-Z0-9]"
)
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)"
_TAGS = (
    r"\([\w.:-]{1,60}(?: pid=\d+)?(?:, ip=[\d.]+)?\)(?= |$)",  # vLLM's and Ray's processes
    r"\[[^\[\]]{1,120}\]:?",  # a time, a rank, a level or a source line
    r"(?:\d{4}[-/])?\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d[\d.,]*Z?:?",
    rf"{_LEVEL}(?::[\w.]+:|:| -|(?= |$))",
    r"[IWEF]\d{4} [\d:.]+ \d+ \S{1,200}\]",  # glog
    r"\d+\.\d\d\.\d{3}\.\d{3} [IWED](?= |$)",  # llama.cpp
    r"[\w.-]{1,64}:\d+:\d+ \[\d+\](?: \S{1,200}:\d+)?",  # NCCL's host, process and device
    r"[\w/]{1,80}\.py:\d+(?:\]| --?)",
    r"(?!python)(?:[a-z][a-z-]{0,30}\d|spark)[\da-z-]{0,30}(?::| \|)(?= |$)",  # a host
    r"[|+-](?= |$)",  # an exception group's margin, or a logger's separator
)
_HEAD = re.compile(rf"(?:(?:{'|'.join(_TAGS)}) ?){{0,12}}")
_LETTER = r"(?:^|[\[ ]){}(?:\d{{3,4}} |\]| \d+ \d+\]| ?$)"
_LOUD = re.compile(r"\b(?:ERROR|CRITICAL|FATAL|Error|error)\b(?!\.)|" + _LETTER.format("[EF]"))
_QUIET = re.compile(r"\b(?:DEBUG|INFO|WARNING|WARN)\b|" + _LETTER.format("[DIW]"))
_WARNING = re.compile(r"NCCL INFO |[Ww]arning: |(?:\S+:\d+: )?\w+Warning: ")
# The kernel's lines and a model's replies may speak of errors that are not this program's.
_FOREIGN = re.compile(
    r"^(?:\[ ?\d+\.\d+\]|\[\w{3} \w{3} \d+ [\d:]{8} \d{4}\])|\bkernel: |NVRM: |mlx5_core "
    r"|\"(?:content|text)\": ?\""
)
_RAISED = re.compile(r"\w(?:Error|Exception): |what\(\): ")
_PROGRAM_DIED = re.compile(r": segfault at |unexpected fatal signal")  # as the kernel reports it
_FATAL = re.compile(r"\b(?:CRITICAL|FATAL)\b|" + _LETTER.format("F"))


class Line(NamedTuple):
    message: str
    level: Literal["quiet", "loud", ""]  # a warning or less; an error or worse; or none is given
    stamped: bool = False  # a logger has put a time or a process before it
    fatal: bool = False  # its level says that the program cannot go on

    @property
    def shows_service(self) -> bool:
        """Say whether a server became ready or answered a request here."""
        return bool(_SERVING.search(self.message))


def plain(text: str) -> str:
    """Return the text without colours and other control codes."""
    return CONTROLS.sub("", _ESCAPES.sub("", tidy(text)))


def is_foreign(line: str) -> bool:
    """Say whether it is the kernel's line or a model's reply, and not an exception quoting one."""
    foreign = _FOREIGN.search(line)
    return bool(
        foreign and not (_RAISED.search(line, 0, foreign.start()) or _PROGRAM_DIED.search(line))
    )


def parse_lines(text: str) -> list[Line]:
    """Return the lines that have a message.

    A traceback inside a JSON log's string is given lines of its own.
    """
    lines = []
    for line in text.split("\n"):
        if not is_foreign(line):
            pieces = line.split("\\n") if "(most recent call last):\\n" in line else [line]
            lines += [_parse(" ".join(piece.split())) for piece in pieces]
    return [line for line in lines if line.message]


def _parse(line: str) -> Line:
    match = _HEAD.match(line)
    end = match.end() if match else 0
    head, message = line[:end], line[end:]
    stamped = any(map(str.isdigit, head))
    if _QUIET.search(head) or _WARNING.match(message):
        return Line(message, "quiet", stamped)
    return Line(message, "loud" if _LOUD.search(head) else "", stamped, bool(_FATAL.search(head)))
