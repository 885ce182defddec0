"""Takes the tokens and keys that were typed into a recipe out of its text."""

import json
import re
from collections.abc import Callable, Iterator

import yaml

from cluster.recipes import secrets
from cluster.recipes.recipe import recipe_document
from cluster.results import Problem

# Takes a suggested name and a value, stores the value, and returns the secret's name.
Keep = Callable[[str, str], str]

# Narrower than `secrets.is_secret`, since a wrong guess here changes the recipe: `eos_token` is no
# secret.
_NAME = re.compile(
    r"(?i:(?:.*[_.-])?(?:(?:api|access|secret|admin)[_-]?key|secret|password|passwd"
    r"|(?:hf|hub|auth|access|api|github|bearer)[_-]?token))"
    r"|(?!(?:.*_)?(?:PER|EOS|BOS|PAD|UNK|STOP|END|START|CACHE)_[A-Z]+$)"
    r"(?:[A-Z0-9_]+_)?(?:TOKEN|KEY)"
)
_NO_SECRET = re.compile(
    r"|true|false|yes|no|on|off|none|null|~|[01]|\{[\w.-]+\}|<.*>|\$\(.*", re.IGNORECASE | re.DOTALL
)
_BARE = r"""[^\s'"`$;&|<>()\[\]{}\\-][^\s'"`;&|<>()\[\]\\]{0,999}+"""
_VALUE = r"""(?:'([^'\n]{1,999})'|"([^"\n]{1,999})"|(""" + _BARE + r""")(?![^\s'";&|\\]))"""
_IN_SHELL = re.compile(
    r"(?<![\w-])((--[\w-]{1,60})(?:=|(?:[ \t]|\\\n){1,80})|([A-Z][A-Z0-9_]{0,99})=)" + _VALUE
)
_IN_COMMENT = re.compile(
    r"(#[ \t-]{0,80}([\w.-]{1,100}):[ \t]+)" + _VALUE + r"(?=[ \t]*(?:#|$))", re.MULTILINE
)
_FALLBACK = re.compile(r"\$\{(\w{1,100}):?-([^{}$\n]{1,999})\}")
_BEARER = re.compile(r"(?<=Bearer )[\w.~+/=-]{8,999}")
_SCRIPTS = ("command", "pre_exec", "post_exec", "run")
_SHELL_PART = re.compile(
    r"""(?<!\S)\#[^\n]*
    | \\.
    | (?P<double>"(?:[^"\\]|\\.)*+")
    | (?<!<)<<-?[ ]?(?P<literal>['"\\])?(?P<end>[A-Za-z_]\w*).*?(?:^[ \t]*(?P=end)$|\Z)
    # An inner shell expands it.
    | (?:(?:sh|\bsu)(?:[ ]+[\w-]+){0,6}?[ ]+-[a-z]{0,9}c|\beval)[ ]+'[^']*+'
    | (?P<quoted>'[^']*+')""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ANCHOR = re.compile(r"(?:[&!]\S+\s+)*")


def without_secrets(text: str, keep: Keep) -> str:
    """Return the text with `${NAME}` for each secret. A text with none comes back untouched."""
    mover = _Mover(keep)
    moved = _rewritten(text, mover.in_scalar, mover.in_comments)
    if not mover.moved:
        return text
    return _rewritten(mover.repeats(moved), mover.in_single_quotes, lambda between: between)


def _rewritten(
    text: str,
    in_scalar: Callable[[str, yaml.ScalarNode, str], str],
    in_comments: Callable[[str], str],
) -> str:
    """Return the recipe with each value, and all that is between them, passed through these."""
    document = recipe_document(text)
    # An alias gives one value several names, of which a secret's counts.
    named = sorted(
        _scalars(document.root, ""), key=lambda each: _is_typed_secret(each[0], each[1].value)
    )
    scalars = {node.start_mark.index: (name, node) for name, node in named}
    pieces, position = [], 0
    for start, (name, node) in sorted(scalars.items()):
        written = document.text[start : node.end_mark.index]
        pieces += [
            in_comments(document.text[position:start]),
            in_scalar(name, node, written),
        ]
        position = node.end_mark.index
    return "".join([*pieces, in_comments(document.text[position:])])


def _with_change(node: yaml.ScalarNode, written: str, change: Callable[[str], str]) -> str:
    """Return how a value is written after the change."""
    if node.style in ("|", ">"):
        return change(written)
    changed = change(node.value)
    return written if changed == node.value else _written_anew(written, changed)


def _written_anew(written: str, value: str) -> str:
    anchor = _ANCHOR.match(written)
    ending = written[len(written.rstrip()) :]  # a block's last line break
    return (anchor[0] if anchor else "") + json.dumps(value, ensure_ascii=False) + ending


def _scalars(node: yaml.Node, name: str) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """Yield each value, with the key or the flag that it belongs to."""
    if isinstance(node, yaml.ScalarNode):
        yield name, node
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if (name, key.value) != ("supply", "secret"):  # which is a secret's name
                yield from _scalars(value, str(key.value))
    else:
        flag = ""
        for item in node.value:
            yield from _scalars(item, flag or name)
            is_flag = isinstance(item, yaml.ScalarNode) and re.fullmatch(r"--[\w-]+", item.value)
            flag = item.value if is_flag else ""


def _is_typed_secret(name: str, value: str) -> bool:
    value = value.strip()
    is_reference = secrets.REFERENCE.fullmatch(value) or "${" in value
    return (
        len(name) < 200
        and bool(_NAME.fullmatch(name))
        and not is_reference
        and not _NO_SECRET.fullmatch(value)
    )


class _Mover:
    """Replaces the secrets in pieces of a recipe's text by references, and has them stored."""

    def __init__(self, keep: Keep) -> None:
        self._keep = keep
        self.moved: dict[str, str] = {}

    def in_scalar(self, name: str, node: yaml.ScalarNode, written: str) -> str:
        if _is_typed_secret(name, node.value):
            return _written_anew(written, self._reference(name, node.value.strip()))
        return _with_change(node, written, self._in_text)

    def in_single_quotes(self, name: str, node: yaml.ScalarNode, written: str) -> str:
        """Move a script's new references out of single quotes, where no shell expands them."""

        def reopened(part: re.Match[str]) -> str:
            text = part[0]
            for reference in (each for each in set(self.moved.values()) if each in text):
                nested = rf"\$\([^)']*(?:'[^']*'[^)']*)*'[^']*{re.escape(reference)}"
                if part["literal"] or (part["double"] and re.search(nested, text)):
                    summary = "A secret stands within quotes, where no shell would fill it in."
                    raise Problem("recipe.secret", summary, "Use double quotes there.")
                if part["quoted"]:
                    text = text.replace(reference, f"""'"{reference}"'""")
            return text

        if name not in _SCRIPTS:
            return written
        return _with_change(node, written, lambda script: _SHELL_PART.sub(reopened, script))

    def in_comments(self, text: str) -> str:
        return self._in_text(_IN_COMMENT.sub(lambda match: self._setting(match, match[2]), text))

    def repeats(self, text: str) -> str:
        """Replace a secret wherever else it stands, if it is long and odd enough to be the same."""
        for value, reference in self.moved.items():
            if len(value) >= 12 and re.search(r"[0-9]", value):
                text = re.sub(rf"(?<![\w/.-]){re.escape(value)}(?![\w/-])", reference, text)
        return text

    def _in_text(self, text: str) -> str:
        text = _FALLBACK.sub(
            lambda f: self._reference(f[1], f[2]) if _is_typed_secret(f[1], f[2]) else f[0], text
        )
        text = _IN_SHELL.sub(lambda match: self._setting(match, match[2] or match[3]), text)
        text = _BEARER.sub(lambda match: self._reference("API_KEY", match[0]), text)
        for value in sorted(set(secrets.found_in(text)), key=len, reverse=True):
            if "$" not in value:
                name = "HF_TOKEN" if value.startswith("hf_") else "LOGIN"
                text = text.replace(value, self._reference(name, value))
        return text

    def _setting(self, match: re.Match[str], name: str) -> str:
        """Replace a setting's secret value.

        Its quotes go too: single ones would stop the shell's expansion.
        """
        value = next(group for group in match.groups()[-3:] if group)
        is_short_word = value.isalpha() and len(value) < secrets.MIN_LENGTH
        is_prose = is_short_word and match[1][-1].isspace() and self._in_comment(match)
        if is_prose or not _is_typed_secret(name, value):
            return match[0]
        return match[1] + self._reference(name, value)

    @staticmethod
    def _in_comment(match: re.Match[str]) -> bool:
        line_start = match.string.rfind("\n", 0, match.start()) + 1
        return "#" in match.string[line_start : match.start() + 1]

    def _reference(self, name: str, value: str) -> str:
        if value not in self.moved:
            self.moved[value] = f"${{{self._keep(name, value)}}}"
        return self.moved[value]
