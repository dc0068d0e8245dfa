import pytest

from chatapp.calls.display.editing import form_fields

NULL = {"type": "null"}


@pytest.mark.parametrize(
    ("schema", "arguments", "kind"),
    [
        ({"type": ["string", "null"]}, {}, "text"),
        ({"anyOf": [{"type": "integer"}, NULL]}, {"a": 1}, "number"),
        ({"anyOf": [NULL, {"type": "boolean"}]}, {}, "choice"),
        ({"type": ["string", "null"]}, {"a": None}, "json"),
        ({"type": ["string", "integer"]}, {}, "json"),
        ({"anyOf": [{"type": "string"}, {"type": "integer"}, NULL]}, {"a": "1"}, "json"),
    ],
)
def test_an_argument_that_may_be_null_gets_a_plain_field_unless_it_is_null(schema, arguments, kind):
    [field] = form_fields({"type": "object", "properties": {"a": schema}}, arguments)
    assert field["kind"] == kind
