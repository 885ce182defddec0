"""The agent's main loop: reads one JSON request a line, and answers each from its own thread."""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from . import basics, guard, host_keys, memory, processes, streams, trial, trust
from .basics import Call
from .host import Host
from .outbox import Outbox

OPERATIONS: dict[str, Callable[..., object]] = {
    name: operation
    for module in (basics, guard, host_keys, memory, processes, streams, trial, trust)
    for name, operation in module.OPERATIONS.items()
}


def serve(host: Host, requests: Iterable[bytes], send: Callable[[bytes], object]) -> None:
    """Serve until the panel hangs up, and then stop whatever is still running."""
    outbox = Outbox(send)
    running: dict[int, tuple[Call, threading.Thread]] = {}

    def reply(number: int, **message: object) -> None:
        outbox.put({"id": number, **message})

    def answer(request: dict[str, Any], call: Call) -> None:
        try:
            reply(request["id"], result=OPERATIONS[request["op"]](call, **request["args"]))
        except Exception as error:
            reply(request["id"], error=str(error) or type(error).__name__)
        finally:
            running.pop(request["id"], None)

    def start(request: dict[str, Any]) -> None:
        call = Call(host, threading.Event(), lambda line: reply(request["id"], line=line))
        thread = threading.Thread(target=answer, args=(request, call), daemon=True)
        running[request["id"]] = call, thread
        thread.start()

    try:
        for line in requests:
            request = json.loads(line)
            if request["op"] != "stop":
                start(request)
            else:
                with suppress(KeyError):  # it has ended already
                    running[request["id"]][0].stop.set()
    finally:
        left = list(running.values())
        for call, _ in left:
            call.stop.set()
        for _, thread in left:
            thread.join(5)
