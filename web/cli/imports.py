"""Declares the commands for recipes and stored secrets."""

from typing import Any

from web.cli.parser import add_command


def declare(commands: Any) -> None:
    _recipes(commands.add_parser("recipe", help="store, check, import or export recipes"))
    _secrets(commands.add_parser("secret", help="keep tokens and keys for recipes"))


def _recipes(parser: Any) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for action in (
        add_command(actions, "add", "recipes.add", "store recipes, each named by its file's stem"),
        add_command(
            actions,
            "check",
            "recipes.check",
            "read recipes and render their commands; needs no panel",
        ),
    ):
        action.add_argument("files", metavar="FILE", nargs="+")
    add_command(actions, "list", "recipes.list_recipes", "list the stored recipes")
    take = add_command(
        actions,
        "import",
        "recipes.import_repository",
        "store a git repository's recipes",
        "repository",
    )
    take.add_argument("paths", metavar="PATH", nargs="*", help="only these files or folders")
    take.flag("--dry-run", "only list them")
    take.flag("--replace", "replace recipes of the same name")
    take.flag("--approve", "approve them unread")
    fetch = add_command(
        actions, "fetch", "recipes.fetch", "fetch the author's files that a recipe names", "recipe"
    )
    fetch.add_argument(
        "--mods",
        metavar="REPOSITORY",
        default="",
        help="also take the mods that it lacks from here",
    )
    for action in (take, fetch):
        action.add_argument("--ref", metavar="REF", default="", help="a branch, tag or commit")
    export = add_command(
        actions, "export", "recipes.export", "print a recipe, or write it to a new file", "recipe"
    )
    export.add_argument(
        "--format", choices=["patchbay", "sparkrun"], default="patchbay", help="(%(default)s)"
    )
    export.add_argument(
        "--output", metavar="FILE", default="", help="a .zip file also holds its mods and files"
    )


def _secrets(parser: Any) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add_command(
        actions, "set", "recipes.set_secret", "store a secret, asked for or read from stdin", "name"
    )
    add_command(
        actions, "list", "recipes.list_secrets", "list their names, and the recipes that use them"
    )
    add_command(actions, "delete", "recipes.delete_secret", "delete a secret", "name")
