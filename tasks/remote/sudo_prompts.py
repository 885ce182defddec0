"""Builds the sudo command, and interprets what sudo prints. It knows classic sudo and sudo-rs."""

import re

from cluster.results import Problem
from cluster.text import last_line
from tasks.remote.target import SudoNeedsPassword, Target

PROMPT = "patchbay-sudo-asks"
_PROMPT_OPTION = f"-p {PROMPT} "
# sudo-rs puts its prompt in brackets before PAM's.
# Before 0.2.5 it lacks -p, and always says "authenticate".
_PROMPTS = re.compile(rf"\[sudo: (?:{PROMPT}|authenticate)\](?: Password: ?)?|{PROMPT}")
_UNKNOWN_OPTION = re.compile(r"invalid option provided|unrecognized option")
_WANTS_PASSWORD = re.compile(
    r"password is required|interactive authentication is required|interaction (is )?required"
    r"|incorrect (password|authentication) attempt",
    re.IGNORECASE,
)
_NOT_ALLOWED = re.compile(
    r"not in the sudoers file|is not allowed to|may not run|I'm afraid I can't do that"
)


def prefix(has_password: bool) -> str:
    """Return the words before a command. -k leaves no ticket for later commands to use."""
    return "env LC_ALL=C sudo " + (f"-k -S {_PROMPT_OPTION}" if has_password else "-n ")


def prefix_to_retry(tried: str, output: str) -> str:
    """Return the prefix without -p if sudo has refused that option, or else nothing."""
    refused = _PROMPT_OPTION in tried and _UNKNOWN_OPTION.search(output) and not prompts_in(output)
    return tried.replace(_PROMPT_OPTION, "") if refused else ""


def prompts_in(output: str) -> int:
    """Count the requests for the password. A second one means that it was wrong."""
    return len(_PROMPTS.findall(output))


def refusal(target: Target, output: str) -> Problem:
    if prompts_in(output) > 1 or _WANTS_PASSWORD.search(output):
        return SudoNeedsPassword(target)
    reason = last_line(_PROMPTS.sub("", output))
    if _NOT_ALLOWED.search(output):
        reason = "sudo-rs finds no rule that allows it." if "I'm afraid" in reason else reason
        fix = f"As an administrator of {target.name}, run: sudo usermod -aG sudo {target.user}"
    else:
        fix = f"Run `ssh {target.user}@{target.address} sudo -S true`, and fix the error it shows."
    return target.problem(
        "node.sudo", f"{target.user} cannot use sudo on {target.name}: {reason}", fix
    )
