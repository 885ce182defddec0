"""What commands are declared with."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any, NoReturn

from cluster.results import Problem
from web.cli import sudo


class Help(Exception):
    """Its text is the help that was asked for."""


class Parser(ArgumentParser):
    """Prints nothing itself, since --json must hold for mistakes too."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)
        self.add_argument(
            "--json", action="store_true", default=SUPPRESS, help="print one JSON object on stdout"
        )
        meaning = (
            SUPPRESS
            if " " in self.prog
            else "with any command: read the sudo password for nodes that keep none"
        )
        self.add_argument(
            "--sudo-password-stdin", action=sudo.FromStdin, nargs=0, default=SUPPRESS, help=meaning
        )

    def error(self, message: str) -> NoReturn:
        raise Problem("cli.usage", f"{self.prog}: {message}", f"See `{self.prog} --help`.")

    def print_help(self, file: Any = None) -> NoReturn:
        raise Help(self.format_help().rstrip())

    def flag(self, name: str, meaning: str) -> None:
        self.add_argument(name, action="store_true", help=meaning)


def add_command(commands: Any, name: str, function: str, meaning: str, *arguments: str) -> Parser:
    command: Parser = commands.add_parser(
        name, help=meaning, description=f"{meaning[0].upper()}{meaning[1:]}."
    )
    command.set_defaults(function=function)
    for argument in arguments:
        command.add_argument(argument, metavar=argument.upper())
    return command


def within(low: int, high: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise ArgumentTypeError(f"“{text}” is not a number from {low} to {high}")
        return int(text)

    return read


def name_list(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if names:
        return names
    raise ArgumentTypeError("name at least one node")


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise ArgumentTypeError(f"“{text}” is not KEY=VALUE")
    return key.strip(), value
