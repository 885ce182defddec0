"""Finds errors in a log by their format alone, and judges whether the program survived each."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from cluster.results import Status
from cluster.validation.explain.logs.error_patterns import COMPLAINT, DEADLY, ENDING, GIVING_UP
from cluster.validation.explain.logs.lines import Line, is_foreign, parse_lines

LAST_LINES = 3  # an error that is logged among these is taken to have ended the program
CONTINUED_LINES = 2  # of an exception's message that are quoted with its first
NEAR_FRAME = 4  # lines from a traceback's last frame to its exception

Shape = Literal[
    "message",  # says what went wrong: an exception, an assertion, a compiler's error
    # Says only that the program ended: a signal, an exit status, a traceback that is cut off.
    "ending",
    "remark",  # any other line that is logged as an error
]

_TRACEBACK = "Traceback (most recent call last)"
_FRAME = re.compile(r"(?:^|\W )File \\?\"[^\"]{1,400}\", line \d+(?:, in (\S+))?")
_CHAIN = re.compile(
    r"During handling of the above exception|The above exception was the direct cause"
)
_NAME = r"(?:[A-Za-z_]\w{0,60}\.){0,8}"
_EXCEPTION = re.compile(
    rf"{_NAME}(?:[A-Z]\w{{0,60}})?(?<=\w)(?:Error|Exception)(?:\(\w+\))?(?::|$)"
    r"|Exception:|KeyboardInterrupt"
)
_ANY_EXCEPTION = re.compile(
    rf"{_NAME}(?:(?<=\.)[A-Z]\w+|(?:[A-Z][a-z]+){{2,8}}|Exception|\w*error)(?:: .*)?$"
)
_CONTINUED = re.compile(r":$|validation errors? for \w+$")  # the reason is on the next lines
_PREFIXED_EXCEPTION = re.compile(
    rf"(?<=[\]):|>] ){_NAME}[A-Z]\w{{0,60}}(?:Error|Exception)(?:: |$)"
)
_UNFINISHED_ERROR = re.compile(rf"{_EXCEPTION.pattern}|\w+\.[\w.]+$")
_STOPPED = re.compile(
    r"KeyboardInterrupt|asyncio\.(?:exceptions\.)?CancelledError|SystemExit(?:: 0)?$"
)
_GROUP = re.compile(r"(?:\w+\.)?(?:Base)?ExceptionGroup: |\S*RemoteTraceback:")
# The frames from which nothing catches an exception.
_OUTERMOST = ("<module>", "_run_module_as_main", "_bootstrap")
_IGNORED = re.compile(r"Exception ignored |_report_usage")
_RECOVERY_WORDS = re.compile(r"(?i)fall(?:ing)? ?back|ignor|skipp|optional|retry|continuing|disabl")
_FAILURE_WORDS = re.compile(
    r"(?i)fail|error|exception|can ?not|can't|could ?n[o']t|unable|invalid|not found|denied|refus"
)
_CAUGHT = re.compile(
    r"Exception in (?:thread|ASGI|callback)|exception was never retrieved|^--- Logging error"
)


class Error(NamedTuple):
    shape: Shape
    start: int  # the first line of its traceback, or of the first traceback in its chain
    at: int
    quote: str
    status: Status


def judge_errors(
    lines: Sequence[Line], deaths: Collection[int]
) -> tuple[list[Error], list[Status]]:
    """Return every error and, for each line, the worst that a fault named on it can be.

    `deaths` are the lines that are known to report a crash.
    """
    candidates = (at for at, line in enumerate(lines) if line.level != "quiet")
    deaths = {*deaths, *(at for at in candidates if ENDING.search(lines[at].message))}
    survived = _survived(lines, deaths)
    limits = [_limit(line, alive) for line, alive in zip(lines, survived, strict=True)]
    errors = []
    in_traceback: set[int] = set()
    for error in _exceptions(lines, survived, deaths):
        errors.append(error)
        own = set(range(max(error.start, error.at - 400), error.at + 1)) - in_traceback
        in_traceback |= own
        for at in own:
            same_level = lines[at].level == lines[error.at].level
            if same_level and (at == error.at or error.status != "fail"):
                limits[at] = error.status
    raised = {error.at for error in errors}
    for at in range(len(lines)):
        found = None if at in raised else _other_error(lines, at, survived[at])
        if found and not (found.shape == "remark" and at in in_traceback):
            errors.append(found)
    return sorted(errors, key=lambda error: error.at), limits


def _survived(lines: Sequence[Line], deaths: Collection[int]) -> list[bool]:
    """Return, for each line, whether a server is seen to work later with no crash in between."""
    found = []
    alive = False
    for at in reversed(range(len(lines))):
        alive = alive and at not in deaths
        found.append(alive)
        alive = alive or lines[at].shows_service
    return found[::-1]


def _limit(line: Line, survived: bool) -> Status:
    if line.level != "quiet":
        return "fail"
    return "info" if survived or line.message.startswith("NCCL INFO") else "warn"


def _exceptions(
    lines: Sequence[Line], survived: Sequence[bool], deaths: Collection[int]
) -> Iterator[Error]:
    """Yield Python's exceptions.

    The tracebacks of several ranks may be interleaved, and may lack their first lines.
    """
    # The first line and the latest frame of the traceback that is being read.
    start: int | None = None
    frame: int | None = None
    last_frame = -NEAR_FRAME - 1
    outermost = ""
    chain = None
    previous: Error | None = None
    served = False
    for at, line in enumerate(lines):
        served = served or line.shows_service
        match = _FRAME.search(line.message)
        frame_line = None if frame is None else lines[frame]
        quote = _exception(line, at - last_frame <= NEAR_FRAME, frame_line)
        if _CHAIN.search(line.message):
            chain = previous
        elif _TRACEBACK in line.message:
            start = frame = last_frame = at
            outermost = ""
        elif match:
            start = at if start is None else start
            frame = last_frame = at
            outermost = outermost or match[1] or "?"
        elif quote:
            first = at if start is None else start
            if chain and lines[chain.at].level == line.level and not _STOPPED.match(chain.quote):
                first, status = chain.start, chain.status
            else:
                alive = survived[at] and first not in deaths and first - 1 not in deaths
                status = _judge_exception(lines, first, at, outermost in _OUTERMOST, alive, served)
            if _CONTINUED.search(quote):
                quote = " ".join([quote, *_continuation(lines, at)])
            # An exception without a message is quoted with the statement that raised it.
            source = lines[frame + 1].message if frame is not None and frame + 1 < at else ""
            if source and " " not in quote and not _FRAME.search(source):
                quote = f"{quote}, at: {source}"
            shape: Shape = "ending" if _GROUP.match(quote) or _STOPPED.match(quote) else "message"
            previous = Error(shape, first, at, quote, status)
            yield previous
            start = frame = chain = None
            outermost = ""
    if start is not None and frame is not None:
        status = _judge_exception(lines, start, frame, False, survived[frame], served)
        if status == "fail" and _TRACEBACK not in lines[start].message:
            status = "warn"
        yield Error("ending", start, frame, lines[frame].message, status)


def _exception(line: Line, near_frame: bool, frame: Line | None) -> str:
    """Return the exception on the line, if any.

    One with an unusual name is recognised only right after its frames.
    """
    message = line.message
    ends_frames = near_frame and frame is not None and frame.level == line.level
    is_usual = _EXCEPTION.match(message) or _GROUP.match(message)
    if is_usual or (ends_frames and _ANY_EXCEPTION.match(message)):
        return message
    match = _PREFIXED_EXCEPTION.search(message) if near_frame else None
    return message[match.start() :] if match else ""


def _continuation(lines: Sequence[Line], at: int) -> list[str]:
    """Return the next lines of an exception's message."""

    def belongs(line: Line) -> bool:
        starts_more = (
            _TRACEBACK in line.message
            or _FRAME.search(line.message)
            or _EXCEPTION.match(line.message)
        )
        return line[1:] == lines[at][1:] and not starts_more

    return [line.message for line in takewhile(belongs, lines[at + 1 : at + 1 + CONTINUED_LINES])]


def _judge_exception(
    lines: Sequence[Line], start: int, at: int, uncaught: bool, survived: bool, served: bool
) -> Status:
    """Return an exception's status: a failure, unless something shows that it was caught."""
    line = lines[at]
    before = lines[start - 1] if start else Line("", "")
    introduction = (
        f"{before.message} {lines[start].message.partition(_TRACEBACK)[0] if start < at else ''}"
    )
    if line.level == "quiet":
        return _limit(line, survived)
    if start < at and _IGNORED.search(introduction):
        return "info"
    if _STOPPED.match(line.message):
        return "info" if served else "warn"
    optional_import = line.message.startswith(("ImportError", "ModuleNotFoundError"))
    if uncaught and not line.level and not optional_import:
        return "fail"
    logged = (
        before.level
        and _FAILURE_WORDS.search(before.message)
        and not before.message.startswith("NCCL INFO")
    )
    if logged and start < at and _RECOVERY_WORDS.search(introduction):
        if survived:
            return "info"
        return "warn" if before.level == "quiet" else "fail"
    caught = logged or line.level == "loud" or optional_import or _CAUGHT.search(introduction)
    return "warn" if caught and survived else "fail"


def _other_error(lines: Sequence[Line], at: int, survived: bool) -> Error | None:
    line = lines[at]
    message = line.message
    limit = _limit(line, survived)
    if message.startswith(("NCCL INFO", "raise ", "assert ")) or _FRAME.search(message):
        return None
    if line.fatal or DEADLY.search(message):
        if "panicked at " in message and message.endswith(":") and lines[at + 1 : at + 2]:
            message = f"{message} {lines[at + 1].message}"
        return Error("message", at, at, message, limit)
    if ENDING.search(message):
        return Error("ending", at, at, message, limit)
    if line.level == "quiet":
        return None
    if COMPLAINT.search(message):
        return Error("message", at, at, message, "warn" if survived else "fail")
    if message.startswith("NCCL WARN"):
        return Error("remark", at, at, message, "info")  # the reader of NCCL's figures reports it
    is_last = at >= len(lines) - LAST_LINES
    # Prose has such words too, so they count only at the end of what a logger wrote.
    if line.level == "loud" or (
        is_last and GIVING_UP.match(message) and any(other.stamped for other in lines)
    ):
        status: Status = "fail" if is_last else "warn"
        return Error("remark", at, at, message, "info" if survived else status)
    return None


def would_be_hidden(line: str, previous: str) -> bool:
    """Say whether joining the line to the previous one would hide a crash that it reports."""
    message = " ".join(line.split())
    found = [match for shape in (DEADLY, ENDING, COMPLAINT) if (match := shape.search(message))]
    begins = bool(_EXCEPTION.match(message)) or any(match.start() == 0 for match in found)
    before = parse_lines(previous[:300]) if found or begins else []
    if not before:  # a logger's prefix alone is still waiting for its message
        return (bool(found) or begins) and is_foreign(previous)
    if before[0].level == "quiet":
        return True
    goes_on = _FAILURE_WORDS.search(before[0].message) and COMPLAINT.match(message)
    return begins and not (goes_on or _UNFINISHED_ERROR.match(before[0].message))


def reports_failure(remark: Error) -> bool:
    if remark.status == "fail" or remark.quote.startswith("NCCL WARN"):
        return True
    return remark.status != "info" and bool(_FAILURE_WORDS.search(remark.quote))
