"""Lists the machines that announce SSH by mDNS, as DGX OS does."""

import os

from zeroconf import InterfaceChoice, IPVersion, ServiceBrowser, Zeroconf

from cluster.results import Problem, Result
from cluster.text import counted
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput, Json
from tasks.jobs.registry import register
from tasks.jobs.run import Run

SERVICE = "_ssh._tcp.local."
LISTEN_SECONDS = (
    3  # a node that has just announced itself answers only after 1.2 s, and a busy one later
)
MAX_FOUND = 200


class FindOutput(JobOutput):
    found: list[Json] = []


@register("find")
class Find(JobKind[FindOutput]):
    """Lists the machines on the panel's network that announce SSH."""

    label = "Look for nodes"
    role = "panel admin"  # it sees machines that belong to no cluster
    uses_sudo = False

    def run(self, run: Run[FindOutput]) -> None:
        addresses = os.environ.get("PATCHBAY_MDNS_ADDRESSES", "").replace(",", " ").split()
        names: set[str] = set()
        try:
            mdns = Zeroconf(
                interfaces=addresses or InterfaceChoice.All, ip_version=IPVersion.V4Only
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise Problem(
                "find",
                f"This machine cannot listen for mDNS: {error}",
                "Type the addresses instead.",
            ) from None
        with mdns:
            ServiceBrowser(mdns, SERVICE, handlers=[lambda name, **_: names.add(name)])
            run.sleep(LISTEN_SECONDS)
            found = []
            for name in sorted(names)[:MAX_FOUND]:
                run.check()
                info = mdns.get_service_info(SERVICE, name, timeout=500)
                if info and (own := info.parsed_addresses(IPVersion.V4Only)):
                    address = min(own, key=lambda text: text.startswith("169.254."))
                    found.append(
                        {
                            "name": (info.server or name).partition(".")[0],
                            "address": address,
                            "port": info.port,
                        }
                    )
        run.output.found = found
        fix = "" if found else "mDNS does not cross routers or VPNs. Type the addresses instead."
        run.report(
            Result(
                "find", "info", (), f"Found {counted(len(found), 'machine')} announcing SSH.", fix
            )
        )
