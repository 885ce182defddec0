"""Calls a real panel whose models are engines on real ports, and ways for those to answer."""

import asyncio
import json
from contextlib import contextmanager

from aiohttp import web

from tests.gateway import stand_in
from tests.support.harness import HTTP, wait_for

CHAT = "/v1/chat/completions"


ENDLESS = {"stream": True, "max_tokens": 10**6, "interval": 0.02}


ADD_PERSON = """
from django.contrib.auth.models import User
from cluster.models.nodes import Cluster
from cluster.models.team import Membership
from tasks.team.people import tokens
user = User.objects.create_user({name!r})
Membership.objects.create(user=user, cluster=Cluster.objects.get(name={cluster!r}), role="user")
print(tokens.create(user, "laptop", None, None, 30, inference=True)[1])
"""


class Site:
    """`solo` runs on a. `twin` runs on a and on b. The cluster `other` runs nothing."""

    def __init__(self, panel, lab):
        self.panel, self.lab = panel, lab
        self.solo, *self.twins = self.engines = [stand_in.Engine() for _ in range(3)]
        self.key = self.key_id = self.key_name = None

    def make_key(self, name):
        body = {"name": name, "inference": True}
        made = self.panel.api("POST", "tokens", json=body).raise_for_status().json()
        self.key, self.key_id, self.key_name = made["secret"], made["id"], name

    def run(self, script):
        done = self.panel.run("django", "shell", "--no-imports", "-c", script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def add_person(self, name, cluster):
        self.key = self.run(ADD_PERSON.format(name=name, cluster=cluster))
        wait_for(lambda: self.get("/v1/models").status_code == 200, "the key")

    def limit(self, **limits):
        self.panel.api("PATCH", f"tokens/{self.key_id}", json=limits).raise_for_status()

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.key}"}

    def get(self, path):
        return HTTP.get(self.panel.url + path, headers=self.headers)

    def post(self, path=CHAT, **options):
        return HTTP.post(self.panel.url + path, headers=self.headers, timeout=30, **options)

    def ask(self, model="solo", path=CHAT, say="Hi", **fields):
        messages = [{"role": "user", "content": say}]
        return self.post(path, json={"model": model, "messages": messages} | fields)

    @contextmanager
    def streaming(self, model="solo", **fields):
        """Gives the lines of a stream that has begun, and would not end."""
        body = {"model": model} | ENDLESS | fields
        with HTTP.stream("POST", self.panel.url + CHAT, json=body, headers=self.headers) as answer:
            lines = filter(None, answer.iter_lines())
            assert '"0 "' in next(lines)
            yield lines

    def used(self):
        rows = self.panel.api("GET", "usage").json()["usage"]
        names = "requests", "prompt_tokens", "completion_tokens"
        return [sum(row[name] for row in rows if row["token"] == self.key_name) for name in names]


def answering(status, body):
    async def handle(request):
        return web.json_response(body, status=status)

    return handle


async def silent(request):
    await asyncio.sleep(1000)


def error_in(lines):
    return json.loads(list(lines)[-1].removeprefix("data: "))["error"]
