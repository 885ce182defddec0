"""A stand-in for the Hugging Face hub. Like the real one, it sends large files from another address."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0" * 20


def safetensors(data):
    header = json.dumps({"w": {"dtype": "U8", "shape": [len(data)], "data_offsets": [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


SHARDS = {f"model-0000{n}-of-00002.safetensors": safetensors(bytes([n]) * 2_000_000) for n in (1, 2)}
FILES = SHARDS | {
    "config.json": b'{"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64}',
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    "pytorch_model.bin": b"another format",
}


class Hub:
    def __init__(self, address="127.0.0.1", port=0, token=""):
        self.files, self.token, self.asked = dict(FILES), token, []
        self.cut_at = None  # each answer breaks off after so many bytes
        self.servers = [ThreadingHTTPServer((address, number), Handler) for number in (port, 0)]
        self.url, self.far_url = (f"http://{address}:{server.server_port}" for server in self.servers)
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


def entry(name, data):
    large = {"lfs": {"oid": hashlib.sha256(data).hexdigest()}} if name in SHARDS else {}
    blob = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
    return {"type": "file", "path": name, "size": len(data), "oid": blob, **large}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name, key = self.server.hub, self.path.rpartition("/")[2], self.headers["Authorization"]
        far, offset = self.server is hub.servers[1], int((self.headers["Range"] or "bytes=0-")[6:-1])
        hub.asked.append((far, name, offset, key))
        if not far and hub.token and key != f"Bearer {hub.token}":
            self.answer(401)
        elif "/acme/tiny/" not in self.path:
            self.answer(404)
        elif "/revision/" in self.path:
            self.answer(200, json.dumps({"sha": COMMIT}).encode())
        elif "/tree/" in self.path:
            entries, last = [entry(*one) for one in FILES.items()], "cursor" in self.path
            link = {} if last else {"Link": f'<{hub.url}{self.path}&cursor=1>; rel="next"'}
            self.answer(200, json.dumps(entries[1:] if last else entries[:1]).encode(), **link)
        elif name in SHARDS and not far:
            self.answer(302, Location=hub.far_url + self.path)
        else:
            self.answer(206 if offset else 200, hub.files[name][offset:])

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: self.server.hub.cut_at])

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    Hub(sys.argv[1], int(sys.argv[2]), sys.argv[3])
    threading.Event().wait()
