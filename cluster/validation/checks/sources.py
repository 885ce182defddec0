"""Names the sources of the checks' thresholds. docs/checks.md gives the full credits."""

GUIDE = "Petronella's guide"
NVIDIA = "NVIDIA's playbooks"
OWNERS = "owners' public notes"
OWN = "Patchbay's own choice"


def forum(topic: int) -> str:
    return f"[NVIDIA forum {topic}](https://forums.developer.nvidia.com/t/{topic})"


def github(repository: str, number: int) -> str:
    return f"[{repository} {number}](https://github.com/{repository}/issues/{number})"
