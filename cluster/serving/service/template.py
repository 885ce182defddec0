"""Turns a recipe's command template into the engine's command, keeping each override one literal value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cluster.recipes.placeholders import Filler
from cluster.results import Problem
from cluster.serving import shell
from cluster.serving.engines.base import Engine
from cluster.serving.service import typos
from cluster.serving.shell import Command, Word

# An override crosses the shell's parsing as a marker. No recipe can forge one, since none may hold a NUL.
_MARKER = re.compile("\0([0-9]+)\0")
_BARE = re.compile(r"(?<!\S)(-[\w.-]+[ =]+)\{([\w.-]+)\}(?!\S)")
_HARMLESS = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Filled:
    command: Command
    env: dict[str, str]  # what the command began by setting
    is_engine: bool  # else it is a wrapper or a script, whose flags are unknown
    mended: tuple[str, ...] = ()  # the flags that were typed with a dash


class Template:
    def __init__(self, defaults: Mapping[str, str], overrides: Mapping[str, str]) -> None:
        self._defaults, self._overrides = defaults, list(overrides.items())
        self.filler = Filler(
            {**defaults, **{name: f"\0{index}\0" for index, name in enumerate(overrides)}}
        )

    def value(self, text: str) -> str:
        """For what no shell will read."""
        return self._literal(self.filler.fill(text))

    def script(self, text: str) -> str:
        """For shell code besides the command."""
        return self._harmless(self.filler.fill(text))

    def command(self, text: str, engine: Engine) -> Filled:
        script = shell.parse(self.filler.fill(_BARE.sub(self._quoted_if_json, text)))
        if engine.program.search(script.wrapped):
            script = shell.parse(script.wrapped)
        if not script.spans:
            raise Problem(
                "recipe.command",
                "The recipe's command has nothing to run.",
                "Write one, or remove it.",
            )
        runs_engine = [
            index for index, (_, _, words) in enumerate(script.spans) if _runs(engine, words)
        ]
        index = runs_engine[-1] if runs_engine else len(script.spans) - 1
        settings, since = _exports(script, index)
        command = script.command(index, since)
        if runs_engine and (stray := _stray_flag(script, index, engine)):
            summary = f"The command's line that begins “{stray}” would not reach {engine.label}."
            raise Problem("recipe.command", summary, "End the line before it with a backslash.")
        words = [
            typos.with_hyphens(word, engine) if runs_engine else word for word in command.words
        ]
        mended = tuple(word.value.partition("=")[0] for word in set(words) - set(command.words))
        while len(words) > 1 and (words[0].value in ("exec", "env") or _is_setting(words[0])):
            if words[1].is_flag:
                break
            settings += [word for word in [words.pop(0)] if _is_setting(word)]
        env = dict(self._literal(word.value).split("=", 1) for word in settings)
        words = [self._finished(word, bool(runs_engine)) for word in words]
        if _ASSIGNMENT.fullmatch(words[0].value):
            words[0] = replace(words[0], source=words[0].text)
        command = Command(
            tuple(words), self._harmless(command.before), self._harmless(command.after)
        )
        return Filled(command, env, bool(runs_engine), tuple(sorted(mended)))

    def _quoted_if_json(self, bare: re.Match[str]) -> str:
        """Left bare, JSON would lose its quotes to the shell."""
        value = self._defaults.get(bare[2], "")
        return (
            f"{bare[1]}'{{{bare[2]}}}'"
            if re.match(r'\{+\s*"', value) and "'" not in value
            else bare[0]
        )

    def _finished(self, word: Word, is_engine: bool) -> Word:
        if word.source:
            return Word(self._harmless(word.value), self._harmless(word.source))
        # An unknown program may be a shell, and its argument a script.
        return Word(
            self._literal(word.value)
            if is_engine or _MARKER.fullmatch(word.value)
            else self._harmless(word.value)
        )

    def _literal(self, text: str) -> str:
        return _MARKER.sub(lambda marker: self._overrides[int(marker[1])][1], text)

    def _harmless(self, text: str) -> str:
        """In shell text no quoting is right everywhere, so only a value that needs none is let in."""
        for index in _MARKER.findall(text):
            name, value = self._overrides[int(index)]
            if not _HARMLESS.fullmatch(value):
                summary = (
                    f"`{name}` goes into shell code, so its value may hold only letters, digits and"
                    " @%+=:,./-_"
                )
                raise Problem("launch.override", summary, "Use such a value, or edit the recipe.")
        return self._literal(text)


def _runs(engine: Engine, words: tuple[Word, ...]) -> bool:
    bare = " ".join(word.value if " " not in word.value else "_" for word in words)
    return words[0].value not in ("echo", "printf", "which", "ls") and bool(
        engine.program.search(bare)
    )


def _is_setting(word: Word) -> bool:
    return not word.source and bool(_ASSIGNMENT.fullmatch(word.value))


def _exports(script: shell.Script, limit: int) -> tuple[list[Word], int]:
    """The `export` lines with which the script opens, and where they end."""
    settings: list[Word] = []
    since = 0
    for index, (_, end, words) in enumerate(script.spans[:limit]):
        joint = re.match(r"[ \t]*(\n|;|&&)", script.text[end:])
        if not joint or script.command(index, since).before or words[0].value != "export":
            break
        if not all(map(_is_setting, words[1:])):
            break
        settings, since = [*settings, *words[1:]], end + joint.end()
    return settings, since


def _stray_flag(script: shell.Script, index: int, engine: Engine) -> str:
    following = [
        typos.with_hyphens(words[0], engine) for _, _, words in script.spans[index + 1 : index + 2]
    ]
    return next((word.value.partition("=")[0][:40] for word in following if word.is_flag), "")
