#!/usr/bin/python3
"""Takes the place of ray, ggml-rpc-server, llama-server or dgpp-serve, by the name that it is
called.

Each opens its port late and dials only once, so a launch works only in the right order.
"""

import argparse
import json
import os
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

JOINED = Path("/joined")


def init():
    """With `nodes`, this is also the module `ray`."""


def nodes():
    return [{"Alive": True}] * (1 + JOINED.exists())


def listen(host, port):
    time.sleep(1)
    return socket.create_server((host, int(port)))


def dial(place):
    host, port = place.split(":")
    return socket.create_connection((host, int(port)), 5)


def serve(host, port, answer):
    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": answer}}]}).encode())

        do_POST = do_GET

    HTTPServer((host, int(port)), Api).serve_forever()


def ray(args):
    if args.address:
        with dial(args.address), socket.create_server(("", 0)) as chance:
            print("also listening on", chance.getsockname()[1], flush=True)
            time.sleep(3600)
    door = listen("", args.port)
    if not os.fork():
        door.accept()
        JOINED.touch()
        time.sleep(3600)


def rpc_server(args):
    door, callers = listen(args.host, args.port), []
    while True:
        callers.append(door.accept())


def llama_server(args):
    fault, workers = os.getenv("FAULT"), []
    if fault == "unreachable":
        print(f"0.00.010.992 E Failed to connect to {args.rpc}", flush=True)
    elif fault != "unused":
        workers = [dial(place) for place in args.rpc.split(",")]
    serve(args.host, args.port, f"{len(workers)} workers")


def dgpp_serve(args):
    print("lanes", os.environ["DGPP_ROCE_DEVICES"], flush=True)
    if args.peer:
        if os.getenv("FAULT") == "peer":
            sys.exit("the peer dies as told")
        with dial(f"{args.peer}:{args.journal_port}"):
            time.sleep(3600)
    with listen("", args.journal_port) as door:
        serve(args.bind_host, args.port, f"uid {os.getuid()} met {door.accept()[1][0]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for flag in (
        "--address",
        "--host",
        "--port",
        "--rpc",
        "--peer",
        "--journal-port",
        "--bind-host",
    ):
        parser.add_argument(flag)
    given = [word for word in sys.argv[1:] if word != "-hf"]
    globals()[Path(sys.argv[0]).name.removeprefix("ggml-").replace("-", "_")](
        parser.parse_known_args(given)[0]
    )
