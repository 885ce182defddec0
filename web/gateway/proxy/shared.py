"""What the gateway's requests share: the links to models, and the counts of requests and tokens."""

import asyncio
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from django.utils import timezone

from cluster.gateway import routes
from cluster.gateway.balancing import Balancer, Recent
from cluster.gateway.metering import Meter
from cluster.gateway.offers import Copy
from cluster.gateway.routes import Route
from tasks.gateway.ledger import Account
from tasks.gateway.table import Key, Server, Table
from web.gateway.proxy.pacing import Pacer
from web.gateway.proxy.state import State

if TYPE_CHECKING:
    from tasks.gateway.links import Link
    from web.gateway.proxy.probing import Probe


class StoredResponse(NamedTuple):
    """An answer of the Responses API, which only the copy that gave it knows."""

    deployment: int
    user: int
    is_counted: bool  # one that was made in the background brings its usage later


class Shared:
    def __init__(self) -> None:
        self.state = State()
        self.balancer = Balancer()
        self.pacer = Pacer()
        self.responses: Recent[StoredResponse] = Recent()
        self.running_by_key: Counter[int] = Counter()
        self.waiting_bytes = 0
        self._links: dict[tuple[int, Server], Link] = {}
        self._probes: Recent[Probe] = Recent()

    def link_to(self, deployment: int, server: Server) -> "Link":
        # Imported only now: aiohttp takes memory that a panel without callers need not spend.
        from tasks.gateway.links import Link

        link = self._links.get((deployment, server))
        if link is None:
            link = self._links[deployment, server] = Link(server)
        return link

    def probe(self, copy: Copy, server: Server) -> "Probe":
        """Return the copy's current test request, which all who wait for it share."""
        from web.gateway.proxy.probing import Probe

        probe = self._probes.get(copy.deployment)
        if probe is None or probe.is_old:
            probe = Probe(copy, self.link_to(copy.deployment, server))
            self._probes.set(copy.deployment, probe)
        return probe

    def note_response(self, key: Key, copy: Copy, response_id: str) -> None:
        """Let its maker read or cancel a response that is under way, and is counted at its end."""
        self.responses.set(response_id, StoredResponse(copy.deployment, key.user, True))

    def count(self, key: Key, route: Route, copy: Copy, meter: Meter) -> None:
        """Count a request and its tokens. Reading a stored response again counts nothing."""
        prompt, completion = meter.prompt_tokens, meter.completion_tokens
        if route.response_id or route.path == routes.RESPONSES:
            earlier = self.responses.get(route.response_id)
            if earlier and earlier.is_counted:
                return
            response_id = route.response_id or meter.response_id
            if response_id:
                stored = StoredResponse(copy.deployment, key.user, prompt + completion > 0)
                self.responses.set(response_id, stored)
        day = timezone.now().date()
        account = Account(day, key.id, key.name, key.user, key.person, copy.cluster, copy.name)
        requests = 0 if route.response_id else 1
        self.state.batch.add(
            account, requests=requests, prompt_tokens=prompt, completion_tokens=completion
        )
        self.state.spent[day, key.id] += prompt + completion

    async def end_old_links(self, table: Table) -> None:
        """Close the links to models that have stopped or moved, once no request uses them."""
        old = [
            (deployment, server)
            for deployment, server in self._links
            if table.servers.get(deployment) != server and not self.balancer.running[deployment]
        ]
        await asyncio.gather(*(self._links.pop(key).end() for key in old))
