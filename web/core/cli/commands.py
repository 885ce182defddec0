"""The Click classes and options with which every feature declares its commands.

A command returns a `Report` or an `Output`, and `web/cli.py` prints it. Its docstring is its help.
"""

import re
from contextvars import ContextVar
from functools import partial
from typing import Any

import click

from web.core.cli import sudo

NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")
ID = click.IntRange(1, 2**31)
# The options of the running command that were not given.
UNUSED_OPTIONS: ContextVar[tuple[click.Option, ...]] = ContextVar("unused_options", default=())


class HelpRequested(Exception):
    """Carries the help text to `web/cli.py`, which may have to print it as JSON."""


def _show_help(ctx: click.Context, _: object, given: bool) -> None:
    if given:
        raise HelpRequested(ctx.get_help())


def _read_sudo_password(ctx: click.Context, _: object, given: bool) -> None:
    if given:
        sudo.read_from_stdin()


flag = partial(click.option, is_flag=True)
_common_flag = partial(click.Option, is_flag=True, expose_value=False)


class _Base(click.Command):
    """Adds the options that may stand anywhere on the command line."""

    def __init__(self, name: str | None = None, **settings: Any) -> None:
        super().__init__(name, add_help_option=False, **settings)
        self.short_help = (self.help or "").partition("\n")[0]
        self.params += [
            _common_flag(["--json"], help="Print one JSON object on stdout."),
            _common_flag(
                ["--sudo-password-stdin"],
                callback=_read_sudo_password,
                hidden=bool(name),
                help="With any command: read the sudo password for nodes that have none stored.",
            ),
            _common_flag(["-h", "--help"], callback=_show_help, is_eager=True, help="Show this."),
        ]


class Command(_Base):
    """A command that tells options from values more carefully than Click does.

    Click takes any word as an option's value, so `--override --dry-run --yes` would make the
    change. And it takes any other word with a leading dash as an option, even a note such as
    "- new fan".
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {
            name: param
            for param in self.params
            if isinstance(param, click.Option)
            for name in param.opts
        }
        takes_value = {name for name, param in known.items() if not param.is_flag}
        end = args.index("--") if "--" in args else len(args)
        options: list[str] = []
        arguments: list[str] = []
        for word in args[:end]:
            if word.partition("=")[0] in known or _looks_like_option(word):
                options.append(word)
            elif options and options[-1] in takes_value:
                options[-1] += f"={word}"
            else:
                arguments.append(word)
        for word in options:
            # With an empty `flag_value`, the value is optional.
            if word in takes_value and known[word].flag_value != "":
                ctx.fail(f"{word} needs a value. If it starts with a dash, write {word}=VALUE.")
        given = {word.partition("=")[0] for word in options}
        UNUSED_OPTIONS.set(tuple(param for name, param in known.items() if name not in given))
        return super().parse_args(ctx, [*options, "--", *arguments, *args[end + 1 :]])


class Group(_Base, click.Group):
    """A command with subcommands. Leaving the subcommand out is a usage error."""

    command_class = Command

    def __init__(self, name: str | None = None, **settings: Any) -> None:
        super().__init__(name, no_args_is_help=False, **settings)


def _looks_like_option(word: str) -> bool:
    is_text = word == "-" or " " in word or NEGATIVE_NUMBER.fullmatch(word)
    return word.startswith("-") and not is_text


def comma_list(text: str) -> list[str]:
    words = text.replace(",", " ").split()
    if not words:
        raise click.BadParameter("name at least one.")
    return words


def key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise click.BadParameter(f"“{text}” is not KEY=VALUE.")
    return key.strip(), value


def _join_lists(ctx: click.Context, _: object, lists: list[list[str]]) -> list[str]:
    return [word for words in lists for word in words]


def wants_json() -> bool:
    return bool(click.get_current_context().obj)


def require_at_most_one(**options: object) -> None:
    """Raise a usage error if more than one of these options was given."""
    given = [f"--{name.replace('_', '-')}" for name, value in options.items() if value]
    if len(given) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} cannot be used together.")


command = partial(click.command, cls=Command)
cluster_argument = click.argument("cluster")
yes_option = flag("--yes", help="Do not ask.")
dry_run_option = flag("--dry-run", help="Only show what would be done.")
force_option = flag("--force", help="Go ahead even while a model is running.")
nodes_option = partial(
    click.option,
    "--nodes",
    metavar="A,B",
    type=comma_list,
    multiple=True,
    callback=_join_lists,
    help="Only these nodes.",
)
