"""Runs on the rig's management network, and joins a Unix socket to the panel's port there."""

import asyncio
import sys
from contextlib import closing, suppress


async def pour(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)


async def serve(path, port):
    async def join(reader, writer):
        with closing(writer), suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    await asyncio.start_unix_server(join, path)
    await asyncio.to_thread(sys.stdin.read)  # until whoever started it is gone


asyncio.run(serve(sys.argv[1], int(sys.argv[2])))
