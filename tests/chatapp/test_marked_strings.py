import ast

from tests.support.server import ROOT

MARKERS = {"_", "gettext", "gettext_lazy", "gettext_noop", "ngettext", "ngettext_lazy", "pgettext", "Phrase"}


def marks_a_string(node):
    name = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2]
    return name in MARKERS and any(isinstance(each, ast.Constant) for each in node.args)


def test_no_string_is_marked_inside_an_f_string_where_older_versions_of_gettext_do_not_look():
    hidden = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in ("agents", "chatapp", "evidence")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.JoinedStr) and any(map(marks_a_string, ast.walk(node)))
    ]
    assert hidden == []
