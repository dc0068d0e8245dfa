"""What the operator sets in the environment: the data folder, the secret key, the public address and the servers."""

import os
import re
import secrets
import sqlite3
import tempfile
from contextlib import closing, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

KEY_CHARACTERS, DIFFERENT_KEY_CHARACTERS = 50, 5  # what `check --deploy` asks for
APPLICATION_NAME = "countersign"  # by which its processes find each other in PostgreSQL


class Access(Enum):
    """What this process may do with the installation that the environment names."""

    FULL = auto()  # it makes the data folder and the secret key, if they are missing
    EXISTING = auto()  # it makes neither
    NONE = auto()  # it ignores the environment, and has a database in memory


access = Access.FULL  # the command line sets it, before the settings are imported


def data_folder() -> Path:
    if access is Access.NONE:
        return Path(os.devnull)  # under which nothing can be read or made
    folder = Path(os.environ.get("COUNTERSIGN_DATA_DIR") or platformdirs.user_data_dir("countersign"))
    folder = folder.expanduser().resolve()
    if access is Access.EXISTING:
        if not (postgresql() or os.path.isfile(folder / "countersign.sqlite3")):  # noqa: PTH113  (it never raises)
            raise ImproperlyConfigured(f"there is no installation in {folder}. Is the data folder the right one?")
        return folder
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Made here for its mode, which SQLite copies to its log files: the folder may have been open to others already.
        os.close(os.open(folder / "countersign.sqlite3", os.O_CREAT, 0o600))
    except OSError as error:
        raise ImproperlyConfigured(f"the data folder {folder} cannot be used: {error.strerror}") from None
    return folder


def secret_key(folder: Path) -> str:
    if access is Access.NONE:
        return new_key()
    if key := key_variable("COUNTERSIGN_SECRET_KEY"):
        return key
    path = folder / "secret_key"
    # The file is looked for again, since a first start beside this one may have made both meanwhile.
    if not path.exists() and has_installation(folder) and not path.exists():
        raise ImproperlyConfigured(
            f"the database is in use already, but its secret key is missing. Put it in {path}, "
            "or set COUNTERSIGN_SECRET_KEY. All nodes need the same key."
        )
    if access is Access.EXISTING and not path.exists():
        return new_key()  # there is no installation, as the command will say
    try:
        if not path.exists():
            with suppress(FileExistsError):  # of two first starts at once, one wins, and both read a whole key
                write_key(path, new_key())
        key = path.read_text(errors="replace").strip()
    except OSError as error:
        raise ImproperlyConfigured(f"the secret key {path} cannot be used: {error.strerror}") from None
    if not key:
        raise ImproperlyConfigured(f"{path} is empty. Put the secret key back, or set COUNTERSIGN_SECRET_KEY.")
    return key


def key_variable(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if key and (len(key) < KEY_CHARACTERS or len(set(key)) < DIFFERENT_KEY_CHARACTERS):
        raise ImproperlyConfigured(
            f"{name} needs at least {KEY_CHARACTERS} characters, {DIFFERENT_KEY_CHARACTERS} of them different. "
            "`openssl rand -hex 32` makes such a key."
        )
    return key


def new_key() -> str:
    return secrets.token_urlsafe(50)


def write_key(path: Path, key: str) -> None:
    """Writes a private file, which appears whole or not at all. Raises FileExistsError."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", suffix=".part") as draft:
        Path(draft.name).write_text(key)
        publish(Path(draft.name), path)


def publish(draft: Path, path: Path) -> None:
    """Gives the draft its name, once it is on the disk. Raises FileExistsError."""
    sync(draft)
    os.link(draft, path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def has_installation(folder: Path) -> bool:
    """Asked before Django has settings, so through the drivers themselves."""
    if config := postgresql():
        return has_postgresql_installation(config)
    try:
        with closing(sqlite3.connect(folder / "countersign.sqlite3", timeout=30)) as database:
            return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'audit_head'").fetchall())
    except sqlite3.Error as error:
        raise ImproperlyConfigured(f"the database cannot be reached: {error}") from None


def has_postgresql_installation(config: dict[str, Any]) -> bool:
    import psycopg  # SQLite is spared its memory

    address = {name.lower(): config[name] for name in ("USER", "PASSWORD", "HOST", "PORT") if config.get(name)}
    try:
        with psycopg.connect(dbname=config["NAME"], **address | config["OPTIONS"]) as database:
            return database.execute("SELECT to_regclass('audit_head')").fetchone() != (None,)
    except psycopg.Error as error:
        raise ImproperlyConfigured(f"the database cannot be reached: {error}") from None


def variable(name: str) -> str:
    return "" if access is Access.NONE else os.environ.get(name, "").strip()


def public_url() -> str:
    """The origin as a browser would send it, or "" for loopback only."""
    if not (url := variable("COUNTERSIGN_URL").rstrip("/").lower()):
        return ""
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", url, re.ASCII):
        raise ImproperlyConfigured(
            f"COUNTERSIGN_URL must look like https://chat.example.com, in ASCII and with no path: {url}"
        )
    return url.removesuffix(":443" if url.startswith("https:") else ":80")


def proxy_count(default: int) -> int:
    if not (count := variable("COUNTERSIGN_PROXY_COUNT") or str(default)).isdecimal():
        raise ImproperlyConfigured(f"COUNTERSIGN_PROXY_COUNT must be a whole number, such as 1: {count}")
    return int(count)


def postgresql() -> dict[str, Any] | None:
    """The errors do not quote the address, which has a password in it."""
    if not (url := variable("DATABASE_URL")):
        return None
    try:
        config = environ.Env.db_url_config(url) if url.startswith(("postgres://", "postgresql://")) else {}
    except ValueError:
        config = {}
    if not config.get("NAME"):
        raise ImproperlyConfigured("DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/NAME.")
    # Without these, a server that has vanished is waited for until TCP gives up, which takes a quarter of an hour.
    patience = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 15, "keepalives_interval": 5}
    return {**config, "OPTIONS": patience | config.get("OPTIONS", {}) | {"application_name": APPLICATION_NAME}}


def redis_url() -> str:
    url = variable("REDIS_URL")
    if url and not url.startswith(("redis://", "rediss://", "unix://")):
        raise ImproperlyConfigured("REDIS_URL must look like redis://HOST:6379 or rediss://:PASSWORD@HOST:6379.")
    return url
