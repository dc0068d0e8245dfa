"""Each test process has one data folder, and one real server on it. Tests configure it through the same database.

That is SQLite or, with TEST_DATABASE=postgresql, a PostgreSQL server of the process's own.
"""

import atexit
import gc
import os
import shutil
import tempfile

import django
import hypothesis

from tests.support.services import Postgres

gc.set_threshold(50_000)  # as in the product
for name in [name for name in os.environ if name.startswith("COUNTERSIGN_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[name]
os.environ["COUNTERSIGN_DATA_DIR"] = tempfile.mkdtemp(prefix="countersign-test-")
os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the tests' thread
atexit.register(shutil.rmtree, os.environ["COUNTERSIGN_DATA_DIR"])
if os.environ.get("TEST_DATABASE") == "postgresql":
    os.environ["DATABASE_URL"] = (postgres := Postgres(durable=False).start()).url
    atexit.register(postgres.__exit__)
django.setup()

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("quick")

pytest_plugins = ["tests.support.fixtures"]
