#!/usr/bin/python3
"""Takes vLLM's place in a container: its ranks really meet at the addresses given, and it answers
with who came.
"""

import argparse
import json
import os
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("--port", "--nnodes", "--node-rank", "--master-port"):
    parser.add_argument(flag, type=int, default=0)
for flag in ("--host", "--master-addr", "--runner", "--served-model-name"):
    parser.add_argument(flag)
args, _ = parser.parse_known_args()
fault, key = os.getenv("FAULT"), os.getenv("VLLM_API_KEY")
print(f"rank {args.node_rank} starts with key {key}", flush=True)

if not os.getenv("HF_HUB_OFFLINE"):
    Path(os.environ["HF_HOME"], "hub/downloaded").touch()
if fault == f"rank{args.node_rank}":
    sys.exit("the stand-in dies as told")

if args.node_rank:
    while True:
        try:
            socket.create_connection(
                (args.master_addr, args.master_port), 5, (os.environ["VLLM_HOST_IP"], 0)
            )
            time.sleep(3600)
        except OSError:
            time.sleep(0.1)

workers = []
if args.nnodes:
    with socket.create_server((args.master_addr, args.master_port)) as meeting:
        workers = [meeting.accept()[1][0] for _ in range(args.nnodes - 1)]


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": args.served_model_name or "stand-in"}]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if key and self.headers["Authorization"] != f"Bearer {key}":
            self.reply(401, {"error": "Unauthorized"})
        elif fault == "completion":
            self.reply(500, {"error": "the engine is dead"})
        elif self.path != (
            "/v1/embeddings" if args.runner == "pooling" else "/v1/chat/completions"
        ):
            self.reply(404, {"error": "Not Found"})
        else:
            self.reply(
                200,
                {
                    "data": [{"embedding": [1]}],
                    "choices": [{"message": {"content": f"met {workers}"}}],
                },
            )

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer((args.host, args.port), Api).serve_forever()
