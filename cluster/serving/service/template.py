"""Fills a recipe's command template, keeping each override one literal value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cluster.recipes.placeholders import Filler
from cluster.results import Problem
from cluster.serving import shell
from cluster.serving.engines.base import Engine
from cluster.serving.service import typos
from cluster.serving.shell import Command, Word

# An override crosses the shell's parsing as a marker.
# No recipe can forge one, since none may hold a NUL.
_MARKER = re.compile("\0([0-9]+)\0")
_BARE = re.compile(r"(?<!\S)(-[\w.-]+[ =]+)\{([\w.-]+)\}(?!\S)")
_HARMLESS = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Filled:
    command: Command
    env: dict[str, str]  # what the command began by setting
    is_engine: bool  # else it is a wrapper or a script, whose flags are unknown
    dashed_flags: tuple[str, ...] = ()  # the flags that were typed with a dash


class Template:
    def __init__(self, defaults: Mapping[str, str], overrides: Mapping[str, str]) -> None:
        self._defaults = defaults
        self._overrides = list(overrides.items())
        markers = {name: f"\0{index}\0" for index, name in enumerate(overrides)}
        self.filler = Filler({**defaults, **markers})

    def value(self, text: str) -> str:
        """Fill text that no shell will read."""
        return self._literal(self.filler.fill(text))

    def script(self, text: str) -> str:
        """Fill shell code other than the command."""
        return self._harmless(self.filler.fill(text))

    def command(self, text: str, engine: Engine) -> Filled:
        script = shell.parse(self.filler.fill(_BARE.sub(self._quoted_if_json, text)))
        if engine.program.search(script.wrapped):
            script = shell.parse(script.wrapped)
        if not script.spans:
            summary = "The recipe's command has nothing to run."
            raise Problem("recipe.command", summary, "Write one, or remove it.")
        runs_engine = [
            index for index, (_, _, words) in enumerate(script.spans) if _runs(engine, words)
        ]
        index = runs_engine[-1] if runs_engine else len(script.spans) - 1
        settings, since = _exports(script, index)
        command = script.command(index, since)
        stray = _stray_flag(script, index, engine)
        if runs_engine and stray:
            summary = f"The command's line that begins “{stray}” would not reach {engine.label}."
            raise Problem("recipe.command", summary, "End the line before it with a backslash.")
        words = [
            typos.with_hyphens(word, engine) if runs_engine else word for word in command.words
        ]
        dashed_flags = tuple(
            word.value.partition("=")[0] for word in set(words) - set(command.words)
        )
        while len(words) > 1 and (words[0].value in ("exec", "env") or _is_setting(words[0])):
            if words[1].is_flag:
                break
            first = words.pop(0)
            if _is_setting(first):
                settings.append(first)
        env = dict(self._literal(word.value).split("=", 1) for word in settings)
        words = [self._finished(word, bool(runs_engine)) for word in words]
        if _ASSIGNMENT.fullmatch(words[0].value):
            words[0] = replace(words[0], source=words[0].text)
        command = Command(
            tuple(words), self._harmless(command.before), self._harmless(command.after)
        )
        return Filled(command, env, bool(runs_engine), tuple(sorted(dashed_flags)))

    def _quoted_if_json(self, bare: re.Match[str]) -> str:
        """Quote a placeholder whose value is JSON, which would lose its own quotes to the shell."""
        value = self._defaults.get(bare[2], "")
        is_json = re.match(r'\{+\s*"', value) and "'" not in value
        return f"{bare[1]}'{{{bare[2]}}}'" if is_json else bare[0]

    def _finished(self, word: Word, is_engine: bool) -> Word:
        if word.source:
            return Word(self._harmless(word.value), self._harmless(word.source))
        if is_engine or _MARKER.fullmatch(word.value):
            return Word(self._literal(word.value))
        # An unknown program may be a shell, and its argument a script.
        return Word(self._harmless(word.value))

    def _literal(self, text: str) -> str:
        return _MARKER.sub(lambda marker: self._overrides[int(marker[1])][1], text)

    def _harmless(self, text: str) -> str:
        """Put overrides into shell text. No quoting is right everywhere, so they must need none."""
        for index in _MARKER.findall(text):
            name, value = self._overrides[int(index)]
            if not _HARMLESS.fullmatch(value):
                summary = (
                    f"`{name}` goes into shell code, so its value may hold only letters,"
                    " digits and @%+=:,./-_"
                )
                raise Problem("launch.override", summary, "Use such a value, or edit the recipe.")
        return self._literal(text)


def _runs(engine: Engine, words: tuple[Word, ...]) -> bool:
    bare = " ".join(word.value if " " not in word.value else "_" for word in words)
    only_mentions = words[0].value in ("echo", "printf", "which", "ls")
    return not only_mentions and bool(engine.program.search(bare))


def _is_setting(word: Word) -> bool:
    return not word.source and bool(_ASSIGNMENT.fullmatch(word.value))


def _exports(script: shell.Script, limit: int) -> tuple[list[Word], int]:
    """Return the settings of the `export` lines that open the script, and where those end."""
    settings: list[Word] = []
    since = 0
    for index, (_, end, words) in enumerate(script.spans[:limit]):
        joint = re.match(r"[ \t]*(\n|;|&&)", script.text[end:])
        if not joint or script.command(index, since).before or words[0].value != "export":
            break
        if not all(map(_is_setting, words[1:])):
            break
        settings = [*settings, *words[1:]]
        since = end + joint.end()
    return settings, since


def _stray_flag(script: shell.Script, index: int, engine: Engine) -> str:
    following = [
        typos.with_hyphens(words[0], engine) for _, _, words in script.spans[index + 1 : index + 2]
    ]
    return next((word.value.partition("=")[0][:40] for word in following if word.is_flag), "")
