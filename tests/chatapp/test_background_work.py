from functools import partial

import pytest
from django.db import OperationalError

from chatapp.common.logs import JsonFormatter
from chatapp.operations.serving import node


def index(error):
    raise error


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OperationalError("closed"), "index could not use the database: closed"),
        (ValueError("a private word"), "index failed"),
    ],
)
def test_a_fault_in_background_work_is_one_log_line_that_quotes_no_content(caplog, error, said):
    node.run_in_background(partial(index, error)).join()
    [record] = [record for record in caplog.records if record.name == node.logger.name]
    assert record.getMessage() == said
    assert "a private word" not in JsonFormatter().format(record)
