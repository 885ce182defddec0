"""Whether an image, or a node that runs the engine itself, has what the transport and the engine need."""

from collections.abc import Iterator, Sequence

from cluster.nodes.facts.raw import Output
from cluster.results import Result, Status
from cluster.serving.transports.base import Mark

# Takes three arguments a mark, and prints one word for each. Without paths, the text names programs.
SCRIPT = """PATH="$PATH:$HOME/.local/bin"
while [ $# -gt 0 ]; do
  said=absent
  if [ -z "$1" ]; then
    for name in $(IFS='|'; echo $2); do command -v "$name" >/dev/null && said=present; done
  fi
  for path in $1; do
    [ -e "$path" ] || continue
    said=present
    if [ -n "$2" ]; then grep -aqE -e "$2" "$path"; case $? in 0) ;; 1) said=other;; *) said=unread;; esac; fi
    if [ -n "$3" ]; then case $(sha256sum <"$path") in "$3"*) ;; "") said=unread;; *) said=changed;; esac; fi
    break
  done
  echo $said; shift 3
done"""


def program(names: str) -> Mark:
    return Mark(f"the program {names.partition('|')[0]}", "", names)


def arguments(marks: Sequence[Mark]) -> list[str]:
    return [word for mark in marks for word in (mark.paths, mark.text, mark.sha256)]


def judge(
    node: str, image: str, marks: Sequence[Mark], output: Output, may_be_added: bool
) -> Iterator[Result]:
    """`may_be_added` if the recipe changes its container before the engine starts."""
    where, words = f"{image} on {node}" if image else node, output.out.split()[-len(marks) :]
    if not output.ok or len(words) != len(marks):
        words = ["unread"] * len(marks)
    for mark, word in zip(marks, words, strict=True):
        status: Status = "warn" if may_be_added else "fail"
        at = f" at {mark.paths}" if mark.paths and mark.certain else ""
        fix = (
            "Use an image that has it, or mount it from the node."
            if image
            else f"Install it on {node}."
        )
        if word == "present":
            yield Result("launch.contents", "pass", (node,), f"{where} has {mark.what}.")
        elif word == "changed":
            summary = f"In {where}, {mark.paths} is not the build that the recipe pins."
            yield Result(
                "launch.contents",
                status,
                (node,),
                summary,
                "Use that build, or correct the SHA-256.",
            )
        elif word == "other" or (word == "absent" and mark.certain):
            yield Result("launch.contents", status, (node,), f"{where} lacks {mark.what}{at}.", fix)
        else:
            summary = f"Patchbay could not tell whether {where} has {mark.what}."
            yield Result(
                "launch.contents",
                "unknown",
                (node,),
                summary,
                "If the ranks hang or end, suspect that.",
            )
