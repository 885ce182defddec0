"""Adds what tells units apart, and fills it in from the reports that jobs have kept."""

import json
import re
from collections import Counter
from contextlib import suppress
from ipaddress import IPv4Interface
from typing import Any

from django.db import migrations, models

REPORTS = 50  # of one node, the newest that are searched for one that shows its serial number


def hardware_in(raw: Any, node: Any) -> dict[str, Any]:
    """Return the hardware that a report shows, if its serial number proves that it came from this
    unit.
    """
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        paths = ("/etc/machine-id", "/sys/class/dmi/id/product_serial")
        if "/".join(raw["files"][path].strip() for path in paths) != node.machine:
            return {}
        macs, lan, lan_port = [], "", ""
        for row in json.loads(raw["commands"]["addresses"][1]):
            if re.fullmatch(r"(en|wl)[^x.][^.]*|eth\d+", row["ifname"]):
                macs.append(str(row.get("permaddr") or row["address"]))
            for entry in row.get("addr_info", []):
                if (entry["family"], entry["local"]) == ("inet", node.address) and row[
                    "ifname"
                ] != "lo":
                    lan, lan_port = (
                        str(IPv4Interface((node.address, entry["prefixlen"])).network),
                        row["ifname"],
                    )
        return {"macs": sorted(macs), "lan": lan, "lan_port": lan_port}
    return {}


def fill_in(apps: Any, schema_editor: Any) -> None:
    nodes = list(apps.get_model("cluster", "Node").objects.all())
    reports = apps.get_model("cluster", "Observation").objects.order_by("-pk")
    holders = Counter(node.host_key for node in nodes)
    for node in nodes:
        own = reports.filter(job__cluster=node.cluster_id, node=node.name).values_list(
            "raw", flat=True
        )[:REPORTS]
        node.hardware = next(filter(None, (hardware_in(raw, node) for raw in own)), {})
        node.cloned_host_key = node.host_key if holders[node.host_key] > 1 else ""
        node.save(update_fields=["hardware", "cloned_host_key"])


class Migration(migrations.Migration):
    dependencies = [
        ("cluster", "0003_fill_in_what_ran"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="cloned_host_key",
            field=models.TextField(
                blank=True, help_text="A key that it was seen to share with another unit."
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="hardware",
            field=models.JSONField(
                default=dict, help_text="Its MAC addresses and its LAN. Empty until it is reached."
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="next_host_key",
            field=models.TextField(
                blank=True, help_text="Accepted too, until a change of its keys is finished."
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="panel_keys",
            field=models.JSONField(
                default=list, help_text="The panel's public keys that it may accept."
            ),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
