"""PostgreSQL ends the transaction of a node that has frozen, but only while it counts that session as idle."""

import signal
import subprocess
import time

from tests.support.cluster import cluster
from tests.support.server import until

WRITER = """
from chatapp.audit import chain
from chatapp.db.rows import save_all
from chatapp.db.transactions import writing
batches = [Batch(user=User.objects.first(), origin="trial") for _ in range(2)]
while True:
    for count in (1, 2, 600):
        with writing():
            chain.record_all([chain.Act("a", "b", "c", chain.NOBODY, {})] * count)
            for batch in batches * count:
                batch.stop_requested = not batch.stop_requested
                batch.size = count
            save_all(batches)
"""
WRITTEN = "SELECT 1 FROM audit_entry WHERE actor = 'a' LIMIT 1"
BUSY = "SELECT state FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid != pg_backend_pid()"


def test_a_node_that_freezes_while_it_writes_many_rows_is_always_idle(tmp_path):
    with cluster(tmp_path, 2) as nodes:
        for node in nodes.nodes:
            node.kill()
        with subprocess.Popen([*node.program, "shell", "-v0", "-c", WRITER], env=node.env) as writer:
            try:
                until(lambda: nodes.rows(WRITTEN) or writer.poll() is not None, node.start_seconds)
                for _ in range(25):
                    writer.send_signal(signal.SIGSTOP)
                    until(lambda: ("active",) not in nodes.rows(BUSY), 4)
                    writer.send_signal(signal.SIGCONT)
                    time.sleep(0.013)
                assert writer.poll() is None
            finally:
                writer.kill()
