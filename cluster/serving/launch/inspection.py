"""Looks in an image, or on a node, for the programs and libraries that a launch needs."""

from collections.abc import Iterator, Sequence

from cluster.nodes.facts.raw import Output
from cluster.results import Result, Status
from cluster.serving.transports.base import Mark

# Takes three arguments a mark, and prints one word for each.
# Without paths, the text names programs.
SCRIPT = """PATH="$PATH:$HOME/.local/bin"
while [ $# -gt 0 ]; do
  state=absent
  if [ -z "$1" ]; then
    for name in $(IFS='|'; echo $2); do command -v "$name" >/dev/null && state=present; done
  fi
  for path in $1; do
    [ -e "$path" ] || continue
    state=present
    if [ -n "$2" ]; then
      grep -aqE -e "$2" "$path"
      case $? in 0) ;; 1) state=other;; *) state=unread;; esac
    fi
    if [ -n "$3" ]; then
      case $(sha256sum <"$path") in "$3"*) ;; "") state=unread;; *) state=changed;; esac
    fi
    break
  done
  echo $state; shift 3
done"""
_IMAGE_FIX = "Use an image that has it, or mount it from the node."


def program(names: str) -> Mark:
    return Mark(f"the program {names.partition('|')[0]}", "", names)


def arguments(marks: Sequence[Mark]) -> list[str]:
    return [word for mark in marks for word in (mark.paths, mark.text, mark.sha256)]


def judge(
    node: str, image: str, marks: Sequence[Mark], output: Output, may_be_added: bool
) -> Iterator[Result]:
    """Yield a result for each mark, from the script's output.

    `may_be_added` says that the recipe changes its container before the engine starts.
    """
    where = f"{image} on {node}" if image else node
    words = output.out.split()[-len(marks) :]
    if not output.ok or len(words) != len(marks):
        words = ["unread"] * len(marks)
    for mark, word in zip(marks, words, strict=True):
        status: Status = "warn" if may_be_added else "fail"
        if word == "present":
            status = "pass"
            summary = f"{where} has {mark.what}."
            fix = ""
        elif word == "changed":
            summary = f"In {where}, {mark.paths} is not the build that the recipe pins."
            fix = "Use that build, or correct the SHA-256."
        elif word == "other" or (word == "absent" and mark.certain):
            at = f" at {mark.paths}" if mark.paths and mark.certain else ""
            summary = f"{where} lacks {mark.what}{at}."
            fix = _IMAGE_FIX if image else f"Install it on {node}."
        else:
            status = "unknown"
            summary = f"Patchbay could not tell whether {where} has {mark.what}."
            fix = "If the model hangs or ends while it starts, check that first."
        yield Result("launch.contents", status, (node,), summary, fix)
