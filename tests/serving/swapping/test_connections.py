"""Counting requests from connections, with the real `ss` and sockets on loopback."""

import socket
import subprocess
import time

from cluster.serving.swapping import connections


def test_only_a_connection_that_awaits_or_gets_an_answer_is_a_request(monkeypatch):
    def busy():
        listing = subprocess.check_output(connections.command(port), text=True)
        assert len(listing.splitlines()) == 1
        return connections.count_busy(listing)

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)) as client, server.accept()[0] as served:
            assert busy() == 0
            time.sleep(0.03)  # the kernel counts in ticks of up to 10 ms
            client.sendall(b"ask")
            served.recv(3)
            monkeypatch.setattr(connections, "STREAMING_MS", 0)
            assert busy() == 1
            served.sendall(b"answer")
            assert busy() == 0
            monkeypatch.setattr(connections, "STREAMING_MS", 10**6)
            assert busy() == 1
