"""A short run of what `benchmarks.faults` does at length."""

from tests.support.cluster import cluster
from tests.support.faults import Run


def test_no_promise_breaks_under_each_kind_of_fault(tmp_path):
    with cluster(tmp_path, 3) as nodes:
        run = Run(nodes, seed=1).go(calls=24, faults=len(Run.FAULTS), workers=4)
        assert not run.broken + nodes.model.faults, "\n".join(run.broken)
        assert nodes.shop.refunds().total() > 10
