import pytest

from agents.tools.schemas.destinations import names_destination

ADDRESSES = r"""https://a.example http:evil.com //evil.com \\host\share www.example.net/page Example.NET example.net.
example.net:8080 evil.com?q=1 secret.evil.sh evil.sh/a git@evil.com:a.git db.internal localhost:80 10.0.0.1
10.0.0.1:80/a ::1 [::1]:80 例え。jp пример.рф"""
OTHERS = r"""report.pdf notes.md main.py a.tar.gz docs/guide.md ana@example.com ana.smith@example.com john.smith 12.50
1.2.3 A1001 13:30 2027-01-02 and/or"""


@pytest.mark.parametrize("text", ADDRESSES.split())
def test_an_address_is_found_wherever_it_is(text):
    assert names_destination({"a": [{"b": f" {text}"}]}, {})
    assert names_destination({"a": {text: 1}}, {})


@pytest.mark.parametrize("text", [*OTHERS.split(), "Is example.net down?"])
def test_other_text_is_none(text):
    assert not names_destination({"a": text}, {})


@pytest.mark.parametrize(
    ("name", "schema", "found"),
    [
        ("target", {"format": "uri"}, True),
        ("target", {"anyOf": [{"format": "hostname"}, {"type": "null"}]}, True),
        ("target", {"description": "The page's URL"}, True),
        ("pageUrl", {}, True),
        ("callback_url", {}, True),
        ("curl", {}, False),
        ("target", {"format": "email"}, False),
    ],
)
def test_an_argument_that_its_schema_calls_a_url_is_one(name, schema, found):
    assert names_destination({name: "intranet"}, {"properties": {name: schema}}) is found


FILE = {"description": "A file's name"}


@pytest.mark.parametrize(
    ("name", "schema", "text", "found"),
    [
        ("a", {}, "example.ai", True),
        ("a", {}, "report.final.md", True),
        ("domain", {}, "docs.rs", True),
        ("a", {"description": "The site to search"}, "notion.so", True),
        ("domain", {}, "billing", False),
        ("path", FILE, "report.final.md", False),
        ("filename", {}, "README.zh.md", False),
        ("sourceFile", {}, "main.test.py", False),
        ("file_path", {}, "Makefile.am", False),
        ("file", {}, "logo.ai", False),
        ("profile", {}, "secret.evil.sh", True),
        ("path", {}, "secret.evil.sh", True),
        ("file", {"description": "A file's name, or a server's"}, "secret.evil.sh", True),
        ("file", {}, "evil.com", True),
        ("file", {}, "www.evil.sh", True),
        ("file", {}, "evil.sh/a", True),
    ],
)
def test_the_schema_decides_where_a_name_could_be_a_hosts_or_a_files(name, schema, text, found):
    assert names_destination({name: text}, {"properties": {name: schema}}) is found
