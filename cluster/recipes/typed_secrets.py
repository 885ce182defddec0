"""Takes the tokens and keys that were typed into a recipe out of its text."""

import json
import re
from collections.abc import Callable, Iterator

import yaml

from cluster.recipes import secrets
from cluster.recipes.recipe import recipe_document

Keep = Callable[
    [str, str], str
]  # given a name to go by and a value, stores it and gives the secret's name

# Narrower than `secrets.is_secret`, since a wrong guess here changes the recipe: `eos_token` is no secret.
_NAME = re.compile(
    r"(?i:(?:.*[_.-])?(?:(?:api|access|secret|admin)[_-]?key|secret|password|passwd"
    r"|(?:hf|hub|auth|access|api|github|bearer)[_-]?token))"
    r"|(?!(?:.*_)?(?:PER|EOS|BOS|PAD|UNK|STOP|END|START|CACHE)_[A-Z]+$)(?:[A-Z0-9_]+_)?(?:TOKEN|KEY)"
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
_ANCHOR = re.compile(r"(?:[&!]\S+\s+)*")


def without_secrets(text: str, keep: Keep) -> str:
    """Each is replaced by `${NAME}`. A text that has none comes back untouched."""
    document = recipe_document(text)
    mover = _Mover(keep)
    # An alias gives one value several names, of which a secret's counts.
    named = sorted(
        _scalars(document.root, ""), key=lambda each: _is_literal(each[0], each[1].value)
    )
    scalars = {node.start_mark.index: (name, node) for name, node in named}
    pieces, position = [], 0
    for start, (name, node) in sorted(scalars.items()):
        written = document.text[start : node.end_mark.index]
        pieces += [
            mover.in_comments(document.text[position:start]),
            mover.in_scalar(name, node, written),
        ]
        position = node.end_mark.index
    moved = "".join([*pieces, mover.in_comments(document.text[position:])])
    return mover.repeats(moved) if mover.moved else text


def _scalars(node: yaml.Node, name: str) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """Each value, with the key or the flag that it belongs to."""
    if isinstance(node, yaml.ScalarNode):
        yield name, node
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if (name, key.value) != ("supply", "secret"):  # which is a secret's name
                yield from _scalars(value, str(key.value))
    else:
        for before, item in zip([None, *node.value], node.value, strict=False):
            flag = (
                before.value
                if isinstance(before, yaml.ScalarNode) and re.fullmatch(r"--[\w-]+", before.value)
                else ""
            )
            yield from _scalars(item, flag or name)


def _is_literal(name: str, value: str) -> bool:
    value = value.strip()
    is_reference = secrets.REFERENCE.fullmatch(value) or "${" in value
    return (
        len(name) < 200
        and bool(_NAME.fullmatch(name))
        and not is_reference
        and not _NO_SECRET.fullmatch(value)
    )


class _Mover:
    def __init__(self, keep: Keep) -> None:
        self._keep = keep
        self.moved: dict[str, str] = {}

    def in_scalar(self, name: str, node: yaml.ScalarNode, written: str) -> str:
        value = str(node.value)
        if _is_literal(name, value):
            changed = self._reference(name, value.strip())
        elif node.style in ("|", ">"):
            return self._in_text(written)
        else:
            changed = self._in_text(value)
        if changed == value:
            return written
        anchor = _ANCHOR.match(written)
        ending = written[len(written.rstrip()) :]  # a block's last line break
        return (anchor[0] if anchor else "") + json.dumps(changed, ensure_ascii=False) + ending

    def in_comments(self, text: str) -> str:
        return self._in_text(_IN_COMMENT.sub(lambda found: self._setting(found, found[2]), text))

    def repeats(self, text: str) -> str:
        """A value that is long and odd enough to be the same secret wherever else it stands."""
        for value, reference in self.moved.items():
            if len(value) >= 12 and re.search(r"[0-9]", value):
                text = re.sub(rf"(?<![\w/.-]){re.escape(value)}(?![\w/-])", reference, text)
        return text

    def _in_text(self, text: str) -> str:
        text = _FALLBACK.sub(
            lambda f: self._reference(f[1], f[2]) if _is_literal(f[1], f[2]) else f[0], text
        )
        text = _IN_SHELL.sub(lambda found: self._setting(found, found[2] or found[3]), text)
        text = _BEARER.sub(lambda found: self._reference("API_KEY", found[0]), text)
        for value in sorted(set(secrets.found_in(text)), key=len, reverse=True):
            if "$" not in value:
                text = text.replace(
                    value,
                    self._reference("HF_TOKEN" if value.startswith("hf_") else "LOGIN", value),
                )
        return text

    def _setting(self, found: re.Match[str], name: str) -> str:
        """Its quotes go too, since single ones would keep the shell from filling it in."""
        value = next(group for group in found.groups()[-3:] if group)
        is_prose = (
            found[1][-1].isspace()
            and value.isalpha()
            and len(value) < secrets.MIN_LENGTH
            and self._in_comment(found)
        )
        return (
            found[1] + self._reference(name, value)
            if _is_literal(name, value) and not is_prose
            else found[0]
        )

    @staticmethod
    def _in_comment(found: re.Match[str]) -> bool:
        return (
            "#" in found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start() + 1]
        )

    def _reference(self, name: str, value: str) -> str:
        if value not in self.moved:
            self.moved[value] = f"${{{self._keep(name, value)}}}"
        return self.moved[value]
