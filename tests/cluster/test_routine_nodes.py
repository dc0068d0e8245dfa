"""Two nodes on real PostgreSQL race for the same routines."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.support.cluster import cluster
from tests.support.server import until

COUNT = 30


def test_each_due_time_and_each_request_starts_once_on_two_nodes(tmp_path):
    table = '[routines.r{}]\nuser = "clerk"\nprompt = "Refund."\napprovers = "finance"\nschedule = "0 0 29 2 *"\n'
    second_signer = '[users.second]\ngroups = ["finance"]\n'  # an approver cannot also countersign
    (file := tmp_path / "routines.toml").write_text(second_signer + "".join(map(table.format, range(COUNT + 2))))

    def fall_due(minutes_ago):
        with psycopg.connect(nodes.postgres.url) as connection:
            connection.execute(
                "UPDATE routines_timer SET try_at = now(), due_at = now() - make_interval(mins => %s) "
                "WHERE routine_id IN (SELECT id FROM routines_routine WHERE name NOT IN ('r0', 'r1'))",
                [minutes_ago],
            )
        until(lambda: not nodes.rows("SELECT 1 FROM routines_timer WHERE try_at <= now()"))

    def request(number, name, client_id):
        return nodes.client(number % 2).request("POST", f"/routines/{name}/runs", {"client_id": client_id})

    def entries(action):
        return sum(row == (action,) for row in nodes.rows("SELECT action FROM audit_entry"))

    with cluster(tmp_path, 2) as nodes, ThreadPoolExecutor(6) as pool:
        applied = nodes.nodes[0].run("apply", file)
        assert applied.returncode == 0, applied.stderr
        repeated = pool.map(lambda number: request(number, "r0", "same").json()["conversation"], range(6))
        rivals = pool.map(lambda number: request(number, "r1", str(number)).status_code, range(6))
        fall_due(2)
        assert (len(set(repeated)), sorted(rivals)) == (1, [200, *[409] * 5])
        fall_due(1)
        assert (entries("routine.started"), entries("routine.skipped")) == (COUNT + 2, COUNT)
        assert nodes.rows("SELECT count(*) FROM conversations_conversation") == [(COUNT + 2,)]
        until(lambda: nodes.client(1, "signer").ok("GET", "/approvals?limit=1")["count"] == 2 * (COUNT + 2))
        assert all("Traceback" not in node.log.read_text() for node in nodes.nodes)
