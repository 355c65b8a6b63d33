"""`python -m clipmill.finish_install [EXTRA]...` installs what clipmill needs, gensim included.

PyPI has no gensim wheel for Python 3.14 or later, and gensim's source release does not compile as
it is, so this builds a wheel from it first. It runs after `pip install --no-deps`, and can
therefore use only the standard library. Delete it once gensim has wheels.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import metadata, requires
from pathlib import Path

RELEASE = "4.4.0"
SHA256 = "a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
PIP = (sys.executable, "-m", "pip")


def pip(*arguments: str | Path, **variables: str) -> None:
    if subprocess.run([*PIP, *arguments], env=os.environ | variables).returncode:
        sys.exit(f"`pip {arguments[0]}` failed, for the reason above.")


def check_build_tools() -> None:
    missing = [
        f"{tool} ({command[0]})"
        for tool, variable in (("a C compiler", "CC"), ("a C++ compiler", "CXX"))
        if (command := shlex.split(os.environ.get(variable) or sysconfig.get_config_var(variable)))
        and not shutil.which(command[0])
    ]
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append("Python's header files (Python.h)")
    if missing:
        sys.exit(f"gensim must be compiled, which needs {' and '.join(missing)}.")


def build_gensim(folder: Path) -> Path:
    """Build gensim's source release in an empty folder, and return the wheel."""
    (pinned := folder / "pinned.txt").write_text(f"gensim=={RELEASE} --hash=sha256:{SHA256}")
    pip("download", "--quiet", "--no-deps", "--no-binary=gensim", "-r", pinned, "--dest", folder)
    source = folder / f"gensim-{RELEASE}"
    shutil.unpack_archive(f"{source}.tar.gz", folder, filter="data")
    # These came from a Cython that is too old for this Python. The build generates them again.
    for generated in (*source.rglob("*.c"), *source.rglob("*.cpp")):
        generated.unlink()
    # The release lacks the source of `fastss`, which only LevenshteinSimilarityIndex uses.
    for name, word in (("setup.py", "fastss"), ("gensim/similarities/__init__.py", "levenshtein")):
        lines = (source / name).read_text(encoding="utf-8").splitlines(keepends=True)
        kept = "".join(line for line in lines if word not in line)
        (source / name).write_text(kept, encoding="utf-8")
    # clipmill only reads vectors with gensim, so a quick build is worth more than fast code.
    pip(
        "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source, CFLAGS="-O1", CXXFLAGS="-O1"
    )
    return next(folder.glob("gensim-*.whl"))


def install_gensim() -> None:
    ready_made = [*PIP, "install", "--no-deps", "--only-binary=gensim", f"gensim>={RELEASE}"]
    if subprocess.run(ready_made, capture_output=True).returncode:
        check_build_tools()
        print("Compiling gensim, which takes a minute or two.", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            pip("install", "--quiet", "--no-deps", build_gensim(Path(folder)))


def requirements(extras: list[str]) -> list[str]:
    offered = metadata("clipmill").get_all("Provides-Extra", [])
    if unknown := set(extras) - set(offered):
        sys.exit(f"There is no extra {min(unknown)!r}. The extras are {', '.join(offered)}.")
    lines = (re.split(r'; *extra == "(.+)"', line) for line in requires("clipmill") or ())
    return [requirement for requirement, *extra in lines if not extra or extra[0] in extras]


if __name__ == "__main__":
    wanted = requirements(sys.argv[1:])
    install_gensim()
    pip("install", *wanted)
