"""The functions that the server calls, each through its confined process."""

import asyncio
import json

import pytest

from agents import tables
from agents.tables import TableError, as_spreadsheet, describe, read_rows, view, write_file

ORDERS = [
    {"zip": "01234", "day": "2024-01-31", "note": "=1+1", "amount": 1.234},
    {"zip": "98765", "day": "2024-02-01", "note": None, "amount": -20},
]


def as_dicts(output):
    table = json.loads(output)
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


@pytest.mark.parametrize("name", ["a.xlsx", "a.CSV", "a.json"])
def test_a_saved_file_is_read_back_the_same(name):
    saved = asyncio.run(write_file(name, json.dumps(ORDERS).encode()))
    assert as_dicts(asyncio.run(read_rows(saved))) == ORDERS


def test_an_error_comes_back_as_a_phrase_and_its_way_out_works():
    data = b"item;price\nnail;1.234\n"
    with pytest.raises(TableError, match=r'"price" is ambiguous.*decimal=","') as raised:
        asyncio.run(read_rows(data))
    assert raised.value.phrase.values["row"] == 2
    assert as_dicts(asyncio.run(read_rows(data, decimal=","))) == [{"item": "nail", "price": 1234}]


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"as_text": "zip"}, {"header": -1}, {"colour": 1}, {"sheet": 1.5}]
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(TableError, match=f"^{next(iter(option))}=.* cannot be used"):
        asyncio.run(read_rows(b"a,b\n1,2\n", **option))


def test_people_see_an_ambiguous_column_and_the_totals_as_written():
    data = b"item;price;count\nnail;1.234;1\nscrew;2.000;2\nTotal;3.234;3\n"
    shown = [["nail", "1.234", 1], ["screw", "2.000", 2], ["Total", "3.234", 3]]
    assert json.loads(asyncio.run(view(data)))["rows"] == shown
    assert json.loads(asyncio.run(view(asyncio.run(as_spreadsheet(data)))))["rows"] == shown


def test_people_see_a_columns_currency_or_percent_sign_in_its_name():
    table = json.loads(asyncio.run(view(b"item,price,tax\nnail,$1.50,7%\nscrew,$2,\n")))
    assert (table["columns"], table["rows"][0]) == (["item", "price ($)", "tax (%)"], ["nail", 1.5, 7])


def test_a_result_is_described():
    assert asyncio.run(describe(json.dumps(ORDERS).encode())) == (
        'A table of 2 rows and 4 columns: "zip" (text), "day" (date), "note" (text, 1 empty), "amount" (number).'
    )


def test_too_much_is_refused_at_once_and_still_described():
    data = bytes(tables.MAX_BYTES + 1)
    with pytest.raises(TableError, match="larger than 25 MiB"):
        asyncio.run(read_rows(data))
    assert asyncio.run(describe(data)) == "26,214,401 bytes."


def test_a_reading_that_finds_no_place_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_WAIT_SECONDS", 0.001)

    async def crowd():
        readings = (read_rows(b"a,b\n1,2\n") for _ in range(tables.MAX_PROCESSES + 1))
        return await asyncio.gather(*readings, return_exceptions=True)

    *read, refused = asyncio.run(crowd())
    assert all(as_dicts(each) == [{"a": 1, "b": 2}] for each in read)
    assert "busy" in str(refused)
