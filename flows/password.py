"""The password of the Prefect servers that clipmill starts."""

import secrets
from pathlib import Path

from filelock import FileLock
from prefect.settings import get_current_settings

from clipmill.storage.atomic import replacing


def password_file() -> Path:
    return get_current_settings().home / "clipmill-password"


def chosen_password() -> str | None:
    """Return the one that the user has given Prefect's server, if any."""
    chosen = get_current_settings().server.api.auth_string
    return chosen.get_secret_value() if chosen else None


def stored_password() -> str:
    """Return `USER:PASSWORD`. It is made once, and kept where only this user can read it."""
    file = password_file()
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            with replacing(file) as temporary:
                temporary.touch(mode=0o600)
                temporary.write_text(f"clipmill:{secrets.token_urlsafe(24)}")
    return file.read_text().strip()


def file_in_use() -> Path | None:
    """Return the password's file if that is where the present one comes from."""
    in_use, file = get_current_settings().api.auth_string, password_file()
    is_ours = in_use and file.exists() and file.read_text().strip() == in_use.get_secret_value()
    return file if is_ours else None
