"""Finds typing and pasting mistakes in an engine's command, before a launch fails on them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cluster.serving.engines.base import Engine
from cluster.serving.shell import Command, Word

# Word processors, chats and web pages put these in the place of one hyphen, or of two.
DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_DASH = re.compile(f"[{DASHES}]")
_FLAG = re.compile(rf"([-{DASHES}]{{1,3}})([A-Za-z][-\w.{DASHES}]*)(?==|$)", re.ASCII)
_CURLY_QUOTE = re.compile(r"""^[\u2018\u2019\u201c\u201d]|[{\[]\s*\u201c|\u201d\s*:""")
_JSON_MEMBER = re.compile(r'\s*\{*\s*"[\w.-]+"\s*:')
# A flag with such an ending may take several values.
_LIST_FLAG = re.compile(r"(s|-bs|-list|-name|-key|-path|-devices?|-batch-size|-range|-scaled)$")
LONGEST_SHORT_FLAG = 3  # such as -ngl
OPTIONAL_VALUE = ("flash_attn", "hf_token")


class Typo(NamedTuple):
    summary: str
    fix: str
    is_certain: bool  # the engine will refuse it


def with_hyphens(word: Word, engine: Engine) -> Word:
    """Return the word, with hyphens in place of dashes if it is a flag."""
    flag = _FLAG.match(word.value)
    if not flag or not _DASH.search(flag[0]):
        return word
    name = _DASH.sub("-", flag[2])
    known = {
        spelling
        for spellings in (engine.flags | engine.switches).values()
        for spelling in spellings
    }
    is_short = f"-{name}" in known or (len(name) <= LONGEST_SHORT_FLAG and f"--{name}" not in known)
    meant = ("-" if is_short and len(flag[1]) == 1 else "--") + name
    return Word(word.value.replace(flag[0], meant, 1), word.source.replace(flag[0], meant, 1))


def find(command: Command, engine: Engine, model: str) -> list[Typo]:
    """Return the values without a flag, the flags without a value, and any curly quotes."""
    curly = [word for word in command.words if _CURLY_QUOTE.search(word.value)]
    if curly:  # the shell splits such a value anywhere, so nothing else can be judged
        summary = (
            f"{_quoted(curly[0])} in the command has curly quotes,"
            " which the shell and JSON take for letters."
        )
        return [Typo(summary, "Type them again as ' and \".", is_certain=False)]
    line = " ".join(value.replace(" ", "_") for value in command.values)
    program = engine.program.search(line)
    program_end = line.count(" ", 0, program.end(2)) + 1 if program else 0
    starts = [
        index for index, word in enumerate(command.words) if word.is_flag and index >= program_end
    ]
    positional = command.words[program_end : starts[0] if starts else None]
    typos = [
        _lost_flag(word, engine, True) for word in positional if _JSON_MEMBER.match(word.value)
    ]
    for start, end in zip(starts, [*starts[1:], len(command.words)], strict=False):
        flag, *values = command.words[start:end]
        # Only the container's shell knows what those become.
        if not any(value.source for value in (flag, *values)):
            typos += _judge(flag.value, values, engine, "" if positional else model)
    return typos


def _judge(flag: str, values: Sequence[Word], engine: Engine, model: str) -> Iterator[Typo]:
    """Judge one flag and the words up to the next. `model` may be among them, if still to come."""
    name, joined, _ = flag.partition("=")
    name = name.replace("_", "-")
    keys = _settings_of(name, engine.flags)
    is_switch = bool(_settings_of(name, engine.switches))
    if keys and not (values or joined) and keys.isdisjoint(OPTIONAL_VALUE):
        summary = f"{name} has no value in the command, so {engine.label} would refuse it."
        yield Typo(summary, "Write its value after it, or remove it.", is_certain=True)
    if keys:
        takes_list = not keys.isdisjoint(engine.listing)
    else:
        takes_list = not is_switch and bool(_LIST_FLAG.search(name))
    for word in values if joined or is_switch else values[1:]:
        if model and (word.value == model or "/" in word.value):
            model = ""
        elif _JSON_MEMBER.match(word.value) and "lora" not in name:
            yield _lost_flag(word, engine, True)
        elif not takes_list:
            yield _lost_flag(word, engine, bool(keys or is_switch))


def _settings_of(flag: str, flags: dict[str, tuple[str, ...]]) -> set[str]:
    """Return the settings for which this flag is one of the spellings."""
    return {key for key in flags for spelling in flags[key] if spelling.replace("_", "-") == flag}


def _lost_flag(word: Word, engine: Engine, is_certain: bool) -> Typo:
    if not is_certain:
        summary = (
            f"{_quoted(word)} in the command follows another value, so it may have lost its flag."
        )
        fix = "Put its flag before it, unless the flag before takes several values."
        return Typo(summary, fix, is_certain)
    summary = (
        f"{_quoted(word)} in the command has lost its flag. {engine.label} refuses extra arguments."
    )
    flag = _likely_flag(word.value, engine)
    braces = _JSON_MEMBER.match(word.value) and not word.value.lstrip().startswith("{")
    fix = f"Put its flag, probably {flag}, before it" if flag else "Put its flag before it"
    fix += ", and { } around the JSON." if braces else ", or remove it."
    return Typo(summary, fix, is_certain)


def _likely_flag(value: str, engine: Engine) -> str:
    if engine.name != "vllm":
        return ""
    if "speculative_tokens" in value:
        return "--speculative-config"
    return "--default-chat-template-kwargs" if "thinking" in value else ""


def _quoted(word: Word) -> str:
    return f"`{word.value[:60]}{'…' if word.value[60:] else ''}`"
