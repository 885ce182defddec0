"""What `fwupdmgr get-updates --json` offers."""

import json

from cluster.nodes.facts.system.apt import Change

NOTHING_TO_DO = 2  # an exit status that is no failure


def parse_updates(text: str) -> list[Change]:
    """Each device with the first of its releases, which fwupd installs. Raises ValueError for any other text."""
    try:
        devices = json.JSONDecoder().raw_decode(text, text.index("{"))[0][
            "Devices"
        ]  # warnings may come first
        return [
            Change(
                str(device.get("Name", "A device")),
                str(device.get("Version", "")),
                str(releases[0]["Version"]),
            )
            for device in devices
            if (releases := device.get("Releases"))
        ]
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("not a list of devices") from error
