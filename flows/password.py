"""The password of the Prefect servers that clipmill starts."""

import secrets
from pathlib import Path

from filelock import FileLock
from prefect.settings import get_current_settings

from clipmill.storage.atomic import replacing


def password_file() -> Path:
    return get_current_settings().home / "clipmill-password"


def configured_password() -> str | None:
    """Return the server password from the user's Prefect settings, if there is one."""
    secret = get_current_settings().server.api.auth_string
    return secret.get_secret_value() if secret else None


def stored_password() -> str:
    """Return `USER:PASSWORD`. It is made once, and kept where only this user can read it."""
    file = password_file()
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            with replacing(file) as temporary:
                temporary.touch(mode=0o600)
                temporary.write_text(f"clipmill:{secrets.token_urlsafe(24)}")
    return file.read_text().strip()


def password_file_in_use() -> Path | None:
    """Return the password file if the API client is using the password in it."""
    in_use, file = get_current_settings().api.auth_string, password_file()
    matches = in_use and file.exists() and file.read_text().strip() == in_use.get_secret_value()
    return file if matches else None
