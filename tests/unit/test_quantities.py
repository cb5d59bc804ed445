import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.vectors import VECTORS
from vpa_common.api.quantity import Notation, Quantity, format_amount


@pytest.mark.parametrize("case", VECTORS["quantityParse"], ids=lambda case: case["text"])
def test_parsing_is_upstreams(case):
    if case.get("invalid"):
        with pytest.raises(ValueError, match="not a quantity"):
            Quantity.parse(case["text"])
        return
    quantity = Quantity.parse(case["text"])
    assert (str(quantity), quantity.value) == (case["canonical"], case["value"])
    assert quantity.milli == case.get("milli", quantity.milli)


@pytest.mark.parametrize("case", VECTORS["quantityFormat"], ids=lambda case: case["text"])
def test_printing_is_upstreams(case):
    assert str(Quantity.of(case["resource"], case["amount"])) == case["text"]


@given(st.integers(-(10**27), 10**27), st.sampled_from(Notation))
def test_text_round_trips(nano, notation):
    quantity = Quantity(nano, notation)
    assert Quantity.parse(str(quantity)) == quantity


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 10**15))
def test_amounts_round_trip(resource, amount):
    assert Quantity.parse(format_amount(resource, amount)).amount(resource) == amount


@pytest.mark.parametrize("text", ["1e999999999", "9" * 5000, True, None, "nan"], ids=range(5))
def test_absurd_input_is_refused_without_being_computed(text):
    with pytest.raises(ValueError, match=r"quantity|exponent"):
        Quantity.parse(text)
