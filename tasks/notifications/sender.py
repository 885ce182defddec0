"""Calls Apprise in a process of its own, which keeps its memory out of the panel and its log away from ours.

A URL is a credential: it travels on stdin, and nothing that Apprise says about it comes back as text.
"""

import json
import logging
import re
import subprocess
import sys
from typing import NamedTuple

TIMEOUT_SECONDS = 45
TYPES = {"pass": "success", "warn": "warning", "fail": "failure"}


class Outcome(NamedTuple):
    service: str = ""  # empty if Apprise cannot use the URL
    error: str = ""


def send(url: str, tone: str = "", title: str = "", body: str = "") -> Outcome:
    """Without a title, it only reads the URL."""
    request = json.dumps([url, tone, title, body])
    try:
        argv = [sys.executable, "-P", __file__]
        done = subprocess.run(argv, input=request, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        return Outcome(*json.loads(done.stdout.splitlines()[-1]))
    except subprocess.TimeoutExpired:
        return Outcome(error=f"No answer came in {TIMEOUT_SECONDS} s.")
    except (OSError, ValueError, IndexError):
        return Outcome(error="Apprise could not run.")


class _Complaints(logging.Handler):
    said = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.said += f"{record.getMessage()}\n"

    def reason(self) -> str:
        if status := re.search(r"error=([1-5]\d\d)\b", self.said):
            return f"The service answered with HTTP status {status[1]}."
        if re.search("connection|socket|timed out", self.said, re.IGNORECASE):
            return "The service could not be reached, or broke off."
        return "The service did not take the message."


def _send_here(url: str, tone: str, title: str, body: str) -> Outcome:
    import apprise

    logging.getLogger("apprise").addHandler(complaints := _Complaints(logging.WARNING))
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(app_id="Patchbay", app_desc="Patchbay"))
    if service is None:
        return Outcome(error="Apprise cannot use this URL.")
    # Declared as text, so that Apprise escapes it for a service that reads HTML or Markdown.
    sent = not title or apprise.Apprise(service).notify(body, title, TYPES.get(tone, "info"), apprise.NotifyFormat.TEXT)
    return Outcome(str(service.service_name), "" if sent else complaints.reason())


if __name__ == "__main__":
    print(json.dumps(_send_here(*json.load(sys.stdin))))
