"""The flags that choose between HTTPS and plain HTTP. Each stands for a setting."""

import os
from argparse import Namespace
from pathlib import Path

from web.cli.parser import Parser


def declare(command: Parser) -> None:
    command.add_argument(
        "--tls-cert", metavar="FILE", type=Path, help="serve HTTPS with this certificate, in PEM"
    )
    command.add_argument(
        "--tls-key", metavar="FILE", type=Path, help="its key, if that is in another file"
    )
    command.flag(
        "--plain-http", "serve other machines without TLS, for use behind a proxy or a VPN"
    )


def into_settings(args: Namespace) -> None:
    for name, path in (("PATCHBAY_TLS_CERT", args.tls_cert), ("PATCHBAY_TLS_KEY", args.tls_key)):
        if path:
            os.environ[name] = str(path.absolute())
    if args.plain_http:
        os.environ["PATCHBAY_PLAIN_HTTP"] = "1"


def as_given(args: Namespace) -> list[str]:
    """Return the flags again, for a service to start with."""
    words = ["--plain-http"] if args.plain_http else []
    for flag, path in (("--tls-cert", args.tls_cert), ("--tls-key", args.tls_key)):
        words += [flag, str(path.absolute())] if path else []
    return words
