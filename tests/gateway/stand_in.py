"""An engine on a real port of loopback, and simulated units that lead the gateway straight to it."""

import asyncio
import json
import threading
from contextlib import contextmanager
from unittest import mock

from aiohttp import web

from tasks.demo import sshd
from tasks.demo.host import SimulatedHost

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "acme/tiny"}
MESSAGE = {"role": "assistant", "content": "It is Paris."}
WHOLE = json.dumps(
    HEAD
    | {"object": "chat.completion", "usage": USAGE}
    | {"choices": [{"index": 0, "message": MESSAGE, "finish_reason": "stop"}]}
)


def event(**fields):
    return f"data: {json.dumps(HEAD | {'object': 'chat.completion.chunk'} | fields)}\n\n".encode()


def token(text, finish_reason=None):
    return event(choices=[{"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}])


async def chat(request):
    """Answers at once, or streams the numbers below `max_tokens`, one each `interval` seconds."""
    if request.method != "POST":
        raise web.HTTPNotFound
    body = json.loads(await request.read())
    if not body.get("stream"):
        return web.Response(text=WHOLE, content_type="application/json")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    count, now = body.get("max_tokens", 3), asyncio.get_running_loop().time
    before, after = token("@").split(b"@")
    began = now()
    for number in range(count):
        await asyncio.sleep(began + number * body.get("interval", 0) - now())
        await response.write(b"%s%d %s" % (before, number, after))
    await response.write(token("", "length"))
    if (body.get("stream_options") or {}).get("include_usage"):
        usage = USAGE | {"completion_tokens": count, "total_tokens": count + USAGE["prompt_tokens"]}
        await response.write(event(choices=[], usage=usage))
    await response.write(b"data: [DONE]\n\n")
    return response


class Engine:
    """Runs in a thread. `handle` answers, and `seen` gets each request's path, headers and body."""

    def __init__(self, records=True):
        self.handle, self.seen, self.running, self.port = chat, [], 0, 0
        self._records = records
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()

    def start(self):
        async def listen():
            application = web.Application(client_max_size=2**30)
            application.router.add_route("*", "/{path:.*}", self._answer)
            options = {"handler_cancellation": True, "shutdown_timeout": 0.01, "access_log": None}
            self._runner = web.AppRunner(application, **options)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()
            self.port = self._runner.addresses[0][1]

        asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()

    async def _answer(self, request):
        if self._records:
            self.seen.append((request.path_qs, request.headers, await request.read()))
        self.running += 1
        try:
            return await self.handle(request)
        finally:
            self.running -= 1


@contextmanager
def units_on_loopback():
    """Has simulated units give the true addresses of each new SSH connection, as real ones do.

    The gateway then calls their models' ports on loopback, where an `Engine` can listen.
    """
    execute, here = sshd._execute, threading.local()

    def note_addresses(unit, channel, command):
        connection = channel.get_transport().sock
        here.addresses = " ".join(map(str, (*connection.getpeername(), *connection.getsockname())))
        return execute(unit, channel, command)

    class Host(SimulatedHost):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.addresses = here.addresses

        def login(self):
            return super().login() | {"ssh_connection": self.addresses}

    with mock.patch.multiple(sshd, _execute=note_addresses, SimulatedHost=Host):
        yield
