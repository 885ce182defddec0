"""Parses the firmware updates that `fwupdmgr get-updates --json` offers."""

import json

from cluster.nodes.facts.packages.apt import Change

NOTHING_TO_DO = 2  # an exit status that is no failure


def parse_updates(text: str) -> list[Change]:
    """Return each device with its first release, which is the one that fwupd installs.

    Raise ValueError if the text is not such a listing.
    """
    try:
        # Warnings may come before the JSON.
        report, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        return [
            Change(
                str(device.get("Name", "A device")),
                str(device.get("Version", "")),
                str(device["Releases"][0]["Version"]),
            )
            for device in report["Devices"]
            if device.get("Releases")
        ]
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("not a list of devices") from error
