"""Commands that keep running while a test watches them."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import psutil

DEADLINE_SECONDS = 300


def until(condition):
    """Return the condition's first true value."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, arguments, log, env):
        self._log, self._mark = log, uuid.uuid4().hex
        with log.open("w") as file:
            self.child = subprocess.Popen(
                [sys.executable, "-m", *map(str, arguments)],
                cwd=log.parent,
                env=(env or os.environ) | {"STARTED_BY_TEST": self._mark},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def said(self):
        return self._log.read_text()

    def wait_for(self, words):
        until(lambda: words in self.said or self.child.poll() is not None)
        assert words in self.said, self.said

    def finish(self):
        return self.child.wait(DEADLINE_SECONDS)

    def stop(self, number):
        """Send a signal, which is to the whole group for SIGINT, as a terminal's Ctrl-C is."""
        (os.killpg if number == signal.SIGINT else os.kill)(self.child.pid, number)
        return self.finish()

    def family(self):
        """The living processes that it started, even those that have lost their parent."""
        marks = ((p, p.info["environ"] or {}) for p in psutil.process_iter(["environ"]))
        return [process for process, env in marks if env.get("STARTED_BY_TEST") == self._mark]


@contextmanager
def started(*arguments, folder, env=None):
    """Run `python -m` with these arguments, and leave none of it behind."""
    process = Process(arguments, folder / f"{uuid.uuid4().hex}.log", env)
    try:
        yield process
    finally:
        for member in process.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.finish()
        print(process.said)  # pytest shows it if the test fails
