"""Reads the `labelSelector` of a request to the played metrics API."""

import re
from collections.abc import Callable, Mapping

Selector = Callable[[Mapping[str, str]], bool]

_COMMA_BETWEEN_TERMS = re.compile(r",(?![^(]*\))")
_TERM = re.compile(
    r"(?P<absent>!)?\s*(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==|=|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)


def parse_selector(text: str) -> Selector:
    """Raises ValueError if the text is no selector."""
    terms = [_parse_term(term.strip()) for term in _COMMA_BETWEEN_TERMS.split(text)] if text.strip() else []
    return lambda labels: all(term(labels) for term in terms)


def _parse_term(text: str) -> Selector:
    match = _TERM.fullmatch(text)
    operator = match and (match["sign"] or match["word"])
    if match is None or (operator and match["absent"]):
        raise ValueError(f"cannot read {text!r} as part of a label selector")
    key = match["key"]
    if not operator:
        present = not match["absent"]
        return lambda labels: (key in labels) == present
    values = {value.strip() for value in (match["value"] or match["values"] or "").split(",")}
    among = operator not in ("!=", "notin")
    return lambda labels: (labels.get(key) in values) == among
