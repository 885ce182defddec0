"""A webhook on loopback, for a plain address and for Apprise's json:// service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "the-secret-part"


class Webhook:
    """Answers with `status`, and keeps in `messages` what it accepted."""

    def __init__(self):
        self.messages, self.paths, self.status = [], [], 200
        self.before_answering = lambda: None
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message, status = (
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                    hook.status,
                )
                if status == 200:
                    hook.messages.append(message)
                    hook.paths.append(self.path)
                hook.before_answering()
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server.server_port}/{SECRET}"
        self.plain_url = self.url.replace("json", "http", 1)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]
