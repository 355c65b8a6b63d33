"""The README's way to install into another environment. It compiles gensim, as a user's would."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from clipmill import finish_install

ROOT = Path(__file__).parents[2]
PACKAGED = [
    "app",
    "engine",
    "flows",
    "media",
    "models",
    "src",
    "storage",
    "tasks",
    "pyproject.toml",
    "README.md",
]


def shell(script, folder, environment):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PATH"] = f"{environment / 'bin'}{os.pathsep}{env['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new environment that borrows our libraries, but for gensim, to save 7 GB of downloads."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    (own,) = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search(r"gensim|clipmill|^pip\b|__pycache__", path.name):
            (own / path.name).symlink_to(path)
    return folder


@pytest.fixture(scope="module")
def sources(tmp_path_factory, environment):
    clone = tmp_path_factory.mktemp("clone")
    for path in (ROOT / name for name in PACKAGED):
        path.copy_into(clone, follow_symlinks=False)
    commit = "git -c user.name=test -c user.email=test@localhost commit --quiet --message test"
    shell(f"git init --quiet; git add .; {commit}; pip wheel --no-deps .", clone, environment)
    return {"clone": clone, "wheel": next(clone.glob("*.whl")), "git": f"git+{clone.as_uri()}"}


@pytest.mark.parametrize("kind", ["clone", "wheel", "git"])
def test_readme_installs_from_each_source(environment, sources, fresh, kind):
    (script,) = re.findall(r"```sh\n(pip install.*?)```", (ROOT / "README.md").read_text(), re.S)
    script = script.replace("SOURCE", str(sources[kind]))
    shell(f"pip uninstall --yes clipmill\n{script}", fresh.root, environment)
    check = "import clipmill, gensim.models as g; print(clipmill.__file__, g.__file__)"
    said = shell(f"python -c '{check}'; clipmill plan ws", fresh.root, environment)
    assert said.count(str(environment)) == 2
    assert "vocabulary" in said


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "absent-c++")
    with pytest.raises(SystemExit, match=r"needs a C\+\+ compiler \(absent-c\+\+\)\.$"):
        finish_install.check_build_tools()


def test_make_names_the_python_that_it_lacks(tmp_path):
    for name in "Makefile", ".python-version", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    done = subprocess.run(["make", "demo", "PYTHON=absent"], cwd=tmp_path, capture_output=True)
    assert done.returncode != 0
    assert b"clipmill needs Python 3.14 or later" in done.stdout
