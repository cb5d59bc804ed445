"""What a check found, and how findings are printed."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

import msgspec

from vpa_cli.options import Format
from vpa_cli.output import print_data, say
from vpa_cli.record import Record

INSTALL = "Install or upgrade with the Helm chart, or `kubectl apply --server-side -k manifests`."


class Status(StrEnum):
    OK = "ok"
    SKIP = "skip"  # It could not be checked, as when the user lacks a permission.
    WARN = "warn"
    FAIL = "fail"


class Finding(Record, kw_only=True):
    check: str = ""
    status: Status
    message: str
    cure: str = ""


def ok(message: str) -> Finding:
    return Finding(status=Status.OK, message=message)


def skipped(message: str) -> Finding:
    return Finding(status=Status.SKIP, message=message)


def warning(message: str, cure: str) -> Finding:
    return Finding(status=Status.WARN, message=message, cure=cure)


def failure(message: str, cure: str) -> Finding:
    return Finding(status=Status.FAIL, message=message, cure=cure)


_COLOURS = {Status.WARN: "yellow", Status.FAIL: "red"}


def print_findings(findings: Sequence[Finding], form: Format) -> None:
    counts = Counter(each.status for each in findings)
    if form is not Format.TABLE:
        rows = msgspec.to_builtins(findings)
        print_data(
            form, {"healthy": not counts[Status.FAIL], "findings": rows}, rows, Finding.__struct_fields__
        )
        return
    width = max(len(each.check) for each in findings)
    for each in findings:
        say(
            f"{each.status.upper():4}  {each.check:{width}}  {each.message}", colour=_COLOURS.get(each.status)
        )
        if each.cure:
            say(f"{'':{width + 8}}Cure: {each.cure}")
    say()
    say(", ".join(f"{counts[status]} {status}" for status in Status if counts[status]), bold=True)
