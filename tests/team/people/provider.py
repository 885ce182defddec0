"""A small OpenID provider on loopback. It signs in whoever `claims` names, without asking."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, CLIENT_SECRET = "patchbay", "client-secret"
KEY = RSAKey.generate_key(2048, {"kid": "one"})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.claims = {"sub": "1001", "preferred_username": "guest"}
        self.signing_key = KEY
        self.grants = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, place = self.server, urlsplit(self.path)
        if place.path == "/authorize":
            asked, code = dict(parse_qsl(place.query)), secrets.token_hex()
            provider.grants[code] = asked
            back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            self.answer(302, {}, Location=back)
        elif place.path == "/keys":
            self.answer(200, {"keys": [KEY.as_dict(private=False)]})
        else:
            paths = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "jwks_uri": "keys",
            }
            self.answer(
                200,
                {"issuer": provider.issuer}
                | {key: f"{provider.url}/{at}" for key, at in paths.items()},
            )

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = provider.grants.pop(form.get("code"), {})
        proof = base64.urlsafe_b64encode(
            hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        ).rstrip(b"=")
        client = base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode()
        if (asked.get("code_challenge"), client) != (
            proof.decode(),
            f"{CLIENT_ID}:{CLIENT_SECRET}",
        ):
            return self.answer(400, {"error": "invalid_grant"})
        now = int(time.time())
        claims = {
            "iss": provider.url,
            "aud": CLIENT_ID,
            "iat": now,
            "exp": now + 600,
            "nonce": asked["nonce"],
        }
        token = jwt.encode(
            {"alg": "RS256", "kid": "one"}, claims | provider.claims, provider.signing_key
        )
        return self.answer(
            200, {"access_token": "unused", "token_type": "Bearer", "id_token": token}
        )

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass
