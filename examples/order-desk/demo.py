"""Starts the shop, applies countersign.toml to a data folder of its own, and runs scripts/run with the same options."""

import json
import os
import secrets
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import platformdirs
from shop import Shop

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
USERS = ("support", "finance")


def load_state(path: Path) -> dict[str, Any]:
    """The shop's port and key and the passwords are made once, so that a restart changes nothing."""
    if path.exists():
        return dict(json.loads(path.read_text()))
    return {"port": 0, "key": secrets.token_urlsafe(24), **{user: secrets.token_urlsafe(12) for user in USERS}}


def open_shop(state: dict[str, Any], database: Path) -> Shop:
    try:
        shop = Shop(state["port"], state["key"], database)
    except OSError as error:
        sys.exit(f"The shop cannot listen on port {state['port']}: {error.strerror}. Is the demo running already?")
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    return shop


def configure(folder: Path, url: str) -> None:
    """Applies the example only when it is new or has changed, so that what you set in the admin stays."""
    text = (HERE / "countersign.toml").read_text("utf-8").replace("http://127.0.0.1:8100", url)
    files = {"countersign.toml": text, "desk_tools.py": (HERE / "desk_tools.py").read_text("utf-8")}
    applied = folder / "applied.json"
    if applied.exists() and json.loads(applied.read_text()) == files:
        return
    for name, content in files.items():
        (folder / name).write_text(content, "utf-8")
    command = [sys.executable, str(ROOT / "manage.py"), "apply", str(folder / "countersign.toml")]
    if subprocess.call(command, stdout=subprocess.DEVNULL):  # noqa: S603
        sys.exit(1)
    applied.write_text(json.dumps(files))


def main() -> int:
    folder = Path(os.environ.get("COUNTERSIGN_DEMO_DIR") or platformdirs.user_data_dir("countersign-demo")).resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    state = load_state(folder / "demo.json")
    state["port"] = open_shop(state, folder / "shop.db").server_port
    (folder / "demo.json").touch(0o600)
    (folder / "demo.json").write_text(json.dumps(state))

    url = f"http://127.0.0.1:{state['port']}"
    for name in ("DATABASE_URL", "REDIS_URL", "COUNTERSIGN_SECRET_KEY"):  # those of a real installation
        os.environ.pop(name, None)
    os.environ.update({f"{user.upper()}_PASSWORD": state[user] for user in USERS})
    os.environ.update(COUNTERSIGN_DATA_DIR=str(folder), ORDER_DESK_URL=url)
    os.environ.update(ORDER_DESK_AUTHORIZATION=f"Bearer {state['key']}")
    configure(folder, url)

    print(f"The shop is at {url}/openapi.json. Its orders are A1001 to A1003, and forty lost ones from B2001.")
    print("Sign in as support, and ask: Refund 20 on order A1001, it arrived dented.")
    print("Above 500, finance must also sign, under Approvals.")
    print("Then ask: Refund each lost order in full. Finance signs the two largest with a passkey.")
    print("A passkey needs a host name, so for that, open the address with localhost in place of 127.0.0.1.\n")
    print(*(f"    {user}  {state[user]}" for user in USERS), sep="\n", end="\n\n", flush=True)
    with subprocess.Popen([ROOT / "scripts/run", *sys.argv[1:]]) as server:  # noqa: S603
        # The shop stays up until the server has ended, so that a refund that is under way can finish.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the server too
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        return server.wait()


if __name__ == "__main__":
    sys.exit(main())
