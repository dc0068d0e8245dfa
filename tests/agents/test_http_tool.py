from urllib.parse import unquote

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.addresses import InvalidAddress
from agents.tools.arguments import InvalidArguments
from agents.tools.web.http import HttpTool, check_template
from agents.tools.web.replies import body_as_utf8

TOOL = HttpTool("GET", "https://shop.test/orders/{id}/items?shop=7", {})


@given(st.text("./\\%?#:@ a2Fé\n", max_size=6))
def test_an_argument_fills_exactly_one_path_segment_or_is_refused(value):
    if {"", ".", ".."} & set(value.replace("\\", "/").split("/")):
        with pytest.raises(InvalidArguments, match="“id”"):
            TOOL.address({"id": value})
        return
    url = httpx.URL(TOOL.address({"id": value}))
    path, query = url.raw_path.decode().split("?")
    assert (url.host, query) == ("shop.test", "shop=7")
    assert [unquote(part) for part in path.split("/")] == ["", "orders", value, "items"]


def test_other_arguments_of_a_get_go_in_the_query():
    address = TOOL.address({"id": 5, "q": "a&b=c", "tags": ["x", "y"], "open": True, "none": None})
    assert address == "https://shop.test/orders/5/items?shop=7&q=a%26b%3Dc&tags=x&tags=y&open=true"


@pytest.mark.parametrize("arguments", [{"id": 1, "shop": 8}, {"id": None}, {"id": ["a"]}, {"id": "x" * 9000}])
def test_arguments_that_an_address_cannot_carry_are_invalid(arguments):
    with pytest.raises(InvalidArguments):
        TOOL.address(arguments)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("shop.test/orders", "whole address"),
        ("file:///etc/passwd", "whole address"),
        ("https://{id}.shop.test/", "host is fixed"),
        ("https://shop.test{id}", "host is fixed"),
        ("https://me:secret@shop.test/", "password"),
        ("https://shop.test/{other}", "“other”"),
        ("https://shop.test/{id", "brace"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(url, cause):
    with pytest.raises(InvalidAddress, match=cause):
        check_template(url, {"required": ["id"]})


@pytest.mark.parametrize(
    ("charset", "encoding", "text"),
    [
        ("utf-16", "utf-16-le", "é"),  # with no byte order mark
        ("ISO-8859-1", "cp1252", "20 €"),
        ("gb2312", "gbk", "朱镕基"),
        ("cp850", "cp850", "ação"),  # which browsers do not know
        ("utf-32", "utf-32-le", "ação"),
        ("", "utf-8-sig", "ação"),
        ("no such label", "utf-8-sig", "ação"),
    ],
)
def test_a_reply_is_decoded_as_a_browser_would(charset, encoding, text):
    response = httpx.Response(200, headers={"Content-Type": f"text/plain; charset={charset}"})
    assert body_as_utf8(response, text.encode(encoding)).decode() == text
