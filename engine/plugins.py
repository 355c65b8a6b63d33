"""Finding and importing plug-ins: Python files, modules and installed packages."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import read_bytes
from clipmill.storage.fingerprints import digest, digest_bytes, digest_file

ENTRY_POINTS = "clipmill.plugins"
_imported: dict[str, str | None] = {}  # the hash of each package when this process imported it


@dataclass(frozen=True)
class Plugin:
    name: str  # a file's path, or a module's name with an optional ":function"
    digest: str | None  # of its source; clipmill's own stages have versions instead
    code: bytes | None = field(default=None, repr=False)  # of a file, which workers may not see

    @property
    def short_name(self) -> str:
        return Path(self.name).name

    def load(self) -> ModuleType:
        """Import the plug-in, and make sure that it is the very source that keys were made from."""
        if self.code is not None:
            return _run_file(self.name, self.code)
        package = _package_of(self.name)
        if package not in _imported:
            _imported[package] = _hash_package(package)
        if _imported[package] != self.digest:
            raise InputError(
                "this process has another version of it. Restart the process, and on a cluster "
                "give every worker the same version."
            )
        return import_module(self.name.partition(":")[0])

    def register(self, registry: object) -> None:
        function = (self.code is None and self.name.partition(":")[2]) or "register"
        getattr(self.load(), function)(registry)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"The plug-in {self.name} cannot be used: {error}") from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" (line {frame.lineno})" for frame in frames if frame.filename == self.name]
            raise InputError(
                f"The plug-in {self.name} cannot be loaded{''.join(lines[-1:])}: "
                f"{type(error).__name__}: {str(error).rstrip('.')}."
            ) from error


def is_file(name: str) -> bool:
    return name.endswith(".py")


def find_plugins(names: Iterable[str], folder: Path) -> tuple[Plugin, ...]:
    """Return the installed plug-ins, then the named ones. Paths count from the folder."""
    found = []
    for name in dict.fromkeys([*_installed(), *names]):
        if is_file(name):
            path = (folder / Path(name).expanduser()).resolve()
            code = read_bytes(path)
            found.append(Plugin(str(path), digest_bytes(code), code))
        else:
            found.append(Plugin(name, _hash_package(_package_of(name))))
    return tuple(dict.fromkeys(found))


@cache
def _installed() -> list[str]:
    """clipmill's own plug-in comes first, since the others build on its stages."""
    points = entry_points(group=ENTRY_POINTS)
    names = {point.value.removesuffix(":register") for point in points}
    return sorted(names, key=lambda name: (_package_of(name) != "clipmill", name))


def _package_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def _hash_package(package: str) -> str | None:
    """Hash all the Python files of a package, since a plug-in's module may import any of them."""
    if package == "clipmill":
        return None
    if not package.isidentifier() or not (spec := find_spec(package)):
        raise InputError(
            f"There is no plug-in module {package!r}. Install it, or name a file that ends in .py."
        )
    folders = spec.submodule_search_locations or ()
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return digest([digest_file(file) for file in files or [Path(str(spec.origin))]])


def _run_file(path: str, code: bytes) -> ModuleType:
    """The module is named after its code, so an edited file is a new module."""
    name = f"clipmill_plugin_{digest_bytes(code)}"
    if name not in sys.modules:
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = path
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
