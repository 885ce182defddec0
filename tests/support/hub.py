"""A stand-in for the Hugging Face hub, which its real client accepts, Xet included.

Like the real one, it sends large files from another address.
"""

import hashlib
import json
import os
import re
import stat
import sys
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

COMMIT = "c0" * 20
LARGE, CHUNK = 1_000_000, 1 << 16


def safetensors(data):
    header = json.dumps(
        {"w": {"dtype": "U8", "shape": [len(data)], "data_offsets": [0, len(data)]}}
    ).encode()
    return len(header).to_bytes(8, "little") + header + data


SHARDS = {
    f"model-0000{n}-of-00002.safetensors": safetensors(bytes([n]) * 2_000_000) for n in (1, 2)
}
FILES = SHARDS | {
    "config.json": b'{"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64}',
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    "pytorch_model.bin": b"another format",
}


class Hub:
    def __init__(self, address="127.0.0.1", port=0, token=""):
        self.models = {"acme/tiny": FILES, "acme/twin": FILES}
        self.files = {}  # sent in place of the listed ones
        self.token, self.main, self.asked, self.agents = token, COMMIT, [], set()
        self.cut_at = None  # each answer breaks off after so many bytes
        self.refusals = []  # a status and headers for each of the next requests
        self.servers = [ThreadingHTTPServer((address, number), Handler) for number in (port, 0)]
        self.url, self.far_url = (
            f"http://{address}:{server.server_port}" for server in self.servers
        )
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


@cache
def etag(data):
    large = len(data) > LARGE
    return (
        hashlib.sha256(data) if large else hashlib.sha1(b"blob %d\0%s" % (len(data), data))
    ).hexdigest()


def xet_hash(data):
    """Returns a name that differs from the file's SHA-256, as Xet's does."""
    return etag(data)[::-1]


@cache
def xorb(data):
    """Returns the file as Xet stores it: in chunks, each after its two lengths, and here not
    compressed.
    """
    chunks = (data[start : start + CHUNK] for start in range(0, len(data), CHUNK))
    return b"".join((b"\0" + len(chunk).to_bytes(3, "little")) * 2 + chunk for chunk in chunks)


def entry(name, data):
    large = {
        "lfs": {"oid": etag(data), "size": len(data), "pointerSize": 130},
        "xetHash": xet_hash(data),
    }
    return {
        "type": "file",
        "path": name,
        "size": len(data),
        "oid": etag(data)[:40],
        **(large if len(data) > LARGE else {}),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, key = self.server.hub, self.headers["Authorization"]
        far, offset = (
            self.server is hub.servers[1],
            int(re.search(r"\d+", self.headers["Range"] or "0")[0]),
        )
        hub.asked.append((far, self.path.rpartition("/")[2], offset, key))
        route = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+)/([\w-]+)/([^/?]+)/?([^?]*).*", self.path
        )
        if hub.refusals:
            status, headers = hub.refusals.pop(0)
            self.answer(status, **headers)
        elif far and self.path.startswith(("/v1/", "/v2/", "/xorbs/")):
            self.xet()
        elif not far and hub.token and key != f"Bearer {hub.token}":
            self.answer(401)
        elif not route or route[1] not in hub.models:
            self.answer(404)
        else:
            model, verb, revision, name = map(unquote, route.groups())
            self.repository(model, verb, hub.main if revision == "main" else revision, name, offset)

    do_HEAD = do_GET

    def repository(self, model, verb, commit, name, offset):
        hub = self.server.hub
        files = hub.models[model]
        if verb == "revision":
            self.answer(200, json.dumps({"id": model, "sha": commit}).encode())
        elif verb == "tree":
            entries, last = [entry(*one) for one in files.items()], "cursor" in self.path
            link = {} if last else {"Link": f'<{hub.url}{self.path}&cursor=1>; rel="next"'}
            self.answer(200, json.dumps(entries[1:] if last else entries[:1]).encode(), **link)
        elif verb == "xet-read-token":
            about = {"casUrl": hub.far_url, "accessToken": "xet", "exp": int(time.time()) + 3600}
            names = ("X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration")
            self.answer(
                200, json.dumps(about).encode(), **dict(zip(names, about.values(), strict=True))
            )
        elif name not in files:
            self.answer(404, **{"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        elif len(data := files[name]) > LARGE and self.server is hub.servers[0]:
            about = {
                "X-Repo-Commit": commit,
                "X-Linked-Etag": f'"{etag(data)}"',
                "X-Linked-Size": len(data),
            }
            xet = {"X-Xet-Hash": xet_hash(data)}
            xet["X-Xet-Refresh-Route"] = f"{hub.url}/api/models/{model}/xet-read-token/{commit}"
            self.answer(302, Location=hub.far_url + self.path, **about, **xet)
        else:
            self.note_agent()
            about = {"X-Repo-Commit": commit, "ETag": f'"{etag(data)}"'}
            self.answer(206 if offset else 200, hub.files.get(name, data)[offset:], **about)

    def xet(self):
        hub, name = self.server.hub, self.path.rpartition("/")[2]
        data = next(
            data
            for files in hub.models.values()
            for data in files.values()
            if xet_hash(data) == name
        )
        if self.path.startswith("/xorbs/"):
            self.answer(206, xorb(data))
        elif self.path.startswith("/v2/"):
            self.answer(404)
        elif (start := int(re.search(r"\d+", self.headers["Range"] or "0")[0])) >= len(data):
            self.answer(416)
        else:
            chunks = {"start": 0, "end": -(-len(data) // CHUNK)}
            where = {
                "url": f"{hub.far_url}/xorbs/{name}",
                "url_range": {"start": 0, "end": len(xorb(data)) - 1},
            }
            terms = [{"hash": name, "unpacked_length": len(data), "range": chunks}]
            plan = {
                "offset_into_first_range": start,
                "terms": terms,
                "fetch_info": {name: [where | {"range": chunks}]},
            }
            self.answer(200, json.dumps(plan).encode())

    def note_agent(self):
        if self.command == "GET":
            self.server.hub.agents.add(
                "client" if "hf_hub/" in self.headers["User-Agent"] else "patchbay"
            )

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.hub.cut_at])

    def log_message(self, *_):
        pass


if __name__ == "__main__":  # ADDRESS PORT TOKEN, and then MODEL=FOLDER for each further model
    served = Hub(sys.argv[1], int(sys.argv[2]), sys.argv[3])
    for model, _, folder in (word.partition("=") for word in sys.argv[4:]):
        served.models[model] = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    print("serving", flush=True)
    if stat.S_ISFIFO(os.fstat(0).st_mode):  # a test that started it ends it by closing the pipe
        sys.stdin.read()
    else:
        threading.Event().wait()
