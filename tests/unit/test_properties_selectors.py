"""A selector means the same as an object and as text."""

import string

from hypothesis import given
from hypothesis import strategies as st

from vpa_common.api.selector import Requirement, Selector

KEYS = st.sampled_from(["app", "a", "in", "notin", "example.com/tier", "A_b-c.d", "0"])
VALUES = st.sampled_from(["", "web", "in", "7", "12"]) | st.text(string.ascii_letters + "-_.0", max_size=5)
NUMBERS = st.tuples(st.integers(0, 20).map(str))
REQUIREMENTS = st.one_of(
    st.builds(Requirement, KEYS, st.sampled_from(["In", "NotIn"]), st.lists(VALUES, min_size=1).map(tuple)),
    st.builds(Requirement, KEYS, st.sampled_from(["Exists", "DoesNotExist"])),
    st.builds(Requirement, KEYS, st.sampled_from(["Gt", "Lt"]), NUMBERS),
)
LABELS = st.dictionaries(KEYS, VALUES, max_size=4)


@given(LABELS, st.lists(REQUIREMENTS, max_size=4))
def test_text_round_trips(labels, expressions):
    selector = Selector.of(labels, expressions)
    assert Selector.parse(str(selector)) == selector


@given(LABELS, LABELS)
def test_the_text_of_plain_labels_matches_just_their_supersets(wanted, others):
    selector = Selector.parse(str(Selector.of(wanted)))
    for labels in (others, others | wanted, wanted | others):
        assert selector.matches(labels.get) == (wanted.items() <= labels.items())


@given(st.text("ab1 ,()=!<>/.-in", max_size=12))
def test_any_text_is_refused_clearly_or_round_trips(text):
    try:
        selector = Selector.parse(text)
    except ValueError as error:
        refusal = str(error)
    else:
        assert Selector.parse(str(selector)) == selector
        return
    assert "not a label selector" in refusal
