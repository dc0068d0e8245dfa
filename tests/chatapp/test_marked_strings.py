import ast

from tests.support.server import ROOT

MARKS = {"_", "gettext", "gettext_lazy", "gettext_noop", "ngettext", "Phrase"}


def test_no_string_is_marked_for_translation_inside_an_f_string_where_xgettext_would_miss_it():
    hidden = [
        f"{path.relative_to(ROOT)}:{call.lineno}"
        for path in [*ROOT.glob("agents/**/*.py"), *ROOT.glob("chatapp/**/*.py")]
        for text in ast.walk(ast.parse(path.read_text()))
        if isinstance(text, ast.JoinedStr)
        for call in ast.walk(text)
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in MARKS
    ]
    assert hidden == []
