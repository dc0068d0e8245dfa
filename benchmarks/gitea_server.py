"""A throwaway Gitea on loopback, which reaches no other host."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from tests.support.client import HTTP
from tests.support.server import free_port, until

USERNAME = "robot"
SETTINGS = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
"""


@dataclass(frozen=True)
class Gitea:
    url: str
    token: str  # an administrator's, so that Gitea itself forbids nothing

    def request(self, method: str, path: str, **body: Any) -> httpx.Response:
        return HTTP.request(method, f"{self.url}/api/v1{path}", json=body or None, auth=(USERNAME, self.token))

    def ok(self, method: str, path: str, **body: Any) -> Any:
        return self.request(method, path, **body).raise_for_status().json()


@contextmanager
def gitea_server(program: Path) -> Iterator[Gitea]:
    """Gitea does not run as root, so root starts it as `nobody`."""
    is_root, port = os.getuid() == 0, free_port()
    account = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory() as folder:
        (settings := Path(folder, "app.ini")).write_text(
            SETTINGS.format(user=account.pw_name, folder=folder, port=port)
        )
        variables = {"HOME": folder, "USER": account.pw_name, "PATH": f"{program.parent}:{os.defpath}"}
        options: dict[str, Any] = {"cwd": folder, "env": variables, "text": True}
        if is_root:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (folder, settings):
                shutil.chown(path, account.pw_uid, account.pw_gid)
        command = [str(program), "--config", str(settings)]

        def run(words: str) -> str:
            return str(subprocess.check_output([*command, *words.split()], **options))  # noqa: S603

        run("migrate")
        password = secrets.token_hex()
        run(f"admin user create --admin --username {USERNAME} --password {password} --email robot@example.com")
        token = run(f"admin user generate-access-token --username {USERNAME} --scopes all --raw").split()[-1]
        gitea = Gitea(f"http://127.0.0.1:{port}", token)
        with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as process:  # noqa: S603
            try:
                until(lambda: is_up(gitea))
                yield gitea
            finally:
                process.terminate()


def is_up(gitea: Gitea) -> bool:
    with suppress(httpx.TransportError):
        return gitea.request("GET", "/version").is_success
    return False
