import json
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.formats import number_format
from hypothesis import given
from hypothesis import strategies as st

from chatapp.common.numbers import read_number, write_number

LANGUAGES = st.sampled_from(["en", "pt-br", "zh-hans"])


@pytest.mark.parametrize(
    ("language", "typed", "number"),
    [
        ("pt-br", "1.100", "1100"),
        ("pt-br", "20,50", "20.50"),
        ("pt-br", "1.234.567,8", "1234567.8"),
        ("pt-br", "20.50", "20.50"),
        ("pt-br", "0.500", "0.500"),
        ("en", "1,100", "1100"),
        ("en", "20,50", "20.50"),
        ("en", " −1 100.5 ", "-1100.5"),
        ("en", ".5", "0.5"),
        ("en", "007", "7"),
        ("zh-hans", "１２．５", "12.5"),
    ],
)
def test_a_number_is_read_as_its_language_writes_it(language, typed, number):
    with translation.override(language):
        assert read_number(typed) == number


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("1.100", "Write 1100 or 1.1"),
        ("2.000", "Write 2000 or 2."),
        ("1,2,3", "such as"),
        ("$5", "such as"),
        ("-", "such as"),
    ],
)
def test_what_is_ambiguous_or_no_number_is_refused(typed, words):
    with pytest.raises(ValidationError, match=words):
        read_number(typed)


@given(LANGUAGES, st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_what_a_field_shows_is_read_back_as_it_was(language, number):
    with translation.override(language):
        assert json.loads(read_number(write_number(json.dumps(number)))) == number


@given(LANGUAGES, st.integers(0, 10**12))
def test_an_amount_with_its_thousands_marked_is_read_back(language, cents):
    with translation.override(language):
        amount = Decimal(cents).scaleb(-2)
        assert Decimal(read_number(number_format(amount, force_grouping=True))) == amount
