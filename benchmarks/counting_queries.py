"""`manage.py`, which also adds one byte to the file that QUERIES_FILE names for each query of the database."""

import os
from collections.abc import Callable
from typing import Any

from django.db.backends.signals import connection_created

from chatapp.cli import main


def count(execute: Callable[..., Any], *arguments: Any) -> Any:
    os.write(meter, b".")
    return execute(*arguments)


def attach(connection: Any, **_: Any) -> None:
    if count not in connection.execute_wrappers:
        connection.execute_wrappers.append(count)


if __name__ == "__main__":
    meter = os.open(os.environ["QUERIES_FILE"], os.O_WRONLY | os.O_APPEND)
    connection_created.connect(attach)
    main()
