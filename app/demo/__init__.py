"""A workspace of synthetic clips, served on loopback so that every stage does its real job."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from clipmill.demo.dataset import write_dataset, write_list
from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.storage.store import Store

DATA = "demo-data"
SETTINGS = {
    "data.clips": [f"{DATA}/clips.csv"],
    "data.captions": f"{DATA}/captions.csv",
    "download.proxy": "",
    "download.interval_seconds": 0,
    "frames.count": 4,
    "vocabulary.vectors": f"{DATA}/vectors.txt",
    "balance.method": "weights",
    "train.epochs": 20,
    "evaluate.meteor": False,
}


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def served_demo(workspace: Path) -> Iterator[None]:
    """Make the demo's workspace unless it is there, and serve its videos during the block."""
    data, port_file = workspace / DATA, workspace / DATA / "port"
    if not (workspace / settings_file.FILE_NAME).exists():
        Store(workspace).check_vacant()
        write_dataset(data)
        settings_file.write(workspace, SETTINGS)
    elif not data.is_dir():
        raise InputError(f"{workspace} is a workspace of your own. Give the demo another folder.")
    # A link is fetched once, so keeping the port lets a second demo reuse the first's downloads.
    port = int(port_file.read_text()) if port_file.exists() else 0
    handler = partial(_QuietHandler, directory=str(data / "videos"))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    if server.server_port != port:
        write_list(data, f"http://127.0.0.1:{server.server_port}")
        port_file.write_text(str(server.server_port))
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
