"""Reads an option from the command line of a simulated program."""


def option(args: list[str], *names: str, default: str = "") -> str:
    """Return the value of `NAME VALUE` or `NAME=VALUE`."""
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if name in names:
            return value if equals else following
    return default
