"""Running the installed commands as a user would."""

import json
import subprocess
import sys


def clipmill(*arguments, status=0, **options):
    command = [sys.executable, "-m", "clipmill", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def clipmill_json(*arguments, **options):
    return json.loads(clipmill(*arguments, "--json", **options).stdout)
