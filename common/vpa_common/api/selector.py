"""Label selectors, from their object form and from their text form."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from vpa_common.api.codec import FrozenWire

Lookup = Callable[[str], str | None]

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
LABEL_KEY_PATTERN = rf"^(?:{_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}$"
_LONGEST_PREFIX = 253
_TERM = re.compile(
    r"\s*(?:!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==|!=|=|<|>)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?)"
    r"\s*(?:,|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(FrozenWire, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] | None = None

    def accepts(self, value: str | None) -> bool:
        values = self.values or ()
        match self.operator:
            case "In":
                return value in values
            case "NotIn":
                return value not in values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                try:
                    difference = int(value or "") - int(values[0])
                except (ValueError, IndexError):
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False

    def __str__(self) -> str:
        key, values = self.key, ",".join(self.values or ())
        return {
            "In": f"{key} in ({values})" if "," in values else f"{key}={values}",
            "NotIn": f"{key} notin ({values})",
            "DoesNotExist": f"!{key}",
            "Gt": f"{key}>{values}",
            "Lt": f"{key}<{values}",
        }.get(self.operator, key)


class Selector(NamedTuple):
    """All requirements must hold, so an empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def of(labels: Mapping[str, str], expressions: Iterable[Requirement] = ()) -> "Selector":
        return Selector((*(Requirement(key, "In", (value,)) for key, value in labels.items()), *expressions))

    @staticmethod
    def parse(text: str) -> "Selector":
        """Raises ValueError."""
        requirements, position, text = [], 0, text.strip()
        while position < len(text):
            if not (term := _TERM.match(text, position)):
                raise ValueError(f"{text!r:.200} is not a label selector")
            position = term.end()
            if term["absent"]:
                requirements.append(Requirement(term["absent"], "DoesNotExist"))
            elif operator := term["sign"] or term["word"]:
                values = (term["value"] or term["values"] or "").split(",")
                requirements.append(
                    Requirement(term["key"], _OPERATORS[operator], tuple(map(str.strip, values)))
                )
            else:
                requirements.append(Requirement(term["key"], "Exists"))
        return Selector(tuple(requirements))

    def matches(self, label: Lookup) -> bool:
        return all(each.accepts(label(each.key)) for each in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def is_label_key(text: str) -> bool:
    return len(text.rpartition("/")[0]) <= _LONGEST_PREFIX and bool(re.fullmatch(LABEL_KEY_PATTERN, text))
