"""METEOR 1.5, through the Java program that the optional pycocoevalcap package ships."""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from importlib.resources import files
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from clipmill.tasks.evaluate.tokenizer import tokenize

# The timeout is far above what the program needs, so that only a stuck one is stopped.
START_SECONDS = 300.0
SECONDS_PER_REFERENCE = 0.02


def meteor_available() -> bool:
    return shutil.which("java") is not None and find_spec("pycocoevalcap") is not None


def meteor(captions: Sequence[str], references: Sequence[Sequence[str]]) -> float | None:
    """Score one raw caption for each clip, or return None without pycocoevalcap or Java."""
    if len(captions) != len(references) or not all(len(texts) for texts in references):
        raise ValueError("Every clip needs one caption and at least one reference caption.")
    if not meteor_available():
        return None
    if len(captions) == 0:
        return 0.0
    # The program needs equally many references for each clip. Repeating some changes no score.
    per_clip = max(len(texts) for texts in references)
    padded = [text for texts in references for text in islice(cycle(texts), per_clip)]
    jar = files("pycocoevalcap") / "meteor" / "meteor-1.5.jar"
    # Files, unlike the package's pipe protocol, have no separator to escape and cannot deadlock.
    with TemporaryDirectory() as folder:
        inputs = [_write(Path(folder, "captions"), captions), _write(Path(folder, "refs"), padded)]
        options = ["-l", "en", "-norm", "-q", "-r", str(per_clip)]
        process = subprocess.run(
            ["java", "-Xmx2G", "-jar", str(jar), *inputs, *options],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_SECONDS + SECONDS_PER_REFERENCE * len(padded),
        )
    if process.returncode:
        raise RuntimeError(f"METEOR failed: {(process.stderr or process.stdout)[-500:].strip()}")
    return float(process.stdout.split()[-1])


def _write(path: Path, texts: Iterable[str]) -> str:
    path.write_text("".join(" ".join(tokenize(text)) + "\n" for text in texts), encoding="utf-8")
    return str(path)
