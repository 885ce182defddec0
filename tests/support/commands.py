"""Parses a command line without running it."""

import click

from web.cli import patchbay


def parse(*words):
    """Return the arguments that the command's function would get, or raise click.UsageError."""
    command, context, args = patchbay, None, list(words)
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        names = [word for word in args if not word.startswith("-")]
        if command.invoke_without_command and not names:
            break
        position = args.index(names[0])
        command.parse_args(context, args[:position])
        _, command, args = command.resolve_command(context, args[position:])
    return command.make_context(command.name, args, context).params
