"""Downloading from a slow host and extracting: each alone, then both in one run."""

import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from timing import clipmill, videos

CLIPS = 300


def main(options, scratch: Path) -> None:
    class SlowHandler(SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            time.sleep(options.delay)
            super().do_GET()

        def log_message(self, *_: object) -> None:
            pass

    def create(name: str) -> Path:
        settings = f"--set=device={options.device}", f"--set=frames.count={options.frames}"
        clipmill("init", scratch / name, "--clips", scratch / "clips.csv", *settings)
        return scratch / name

    handler = partial(SlowHandler, directory=options.folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # The client hangs up once it has seen the headers.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        names = [quote(str(path.relative_to(options.folder))) for path in videos(options.folder)]
        links = [f"http://127.0.0.1:{server.server_port}/{name}" for name in names[:CLIPS]]
        (scratch / "clips.csv").write_text("\n".join(["url", *links]))
        apart = create("apart")
        download, extraction = (clipmill("run", apart, stage) for stage in ("download", "features"))
        both = clipmill("run", create("together"), "features")
        server.shutdown()
    ratio = both.seconds / max(download.seconds, extraction.seconds)
    print(f"{len(links)} clips; download: {download}; extraction: {extraction}")
    print(f"both: {both}, which is {ratio:.2f} times the longer")
