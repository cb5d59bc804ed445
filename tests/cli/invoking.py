"""Runs the `vpa` command in this process, which saves the second that its imports take."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from vpa_cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def line_with(self, text):
        """The first one, with its runs of spaces closed up."""
        lines = [" ".join(line.split()) for line in self.out.splitlines() if text in line]
        assert lines, self.out + self.err
        return lines[0]


def vpa(*arguments, kubeconfig=None):
    words = ["vpa", *map(str, arguments), *([f"--kubeconfig={kubeconfig}"] if kubeconfig else [])]
    out, err = io.StringIO(), io.StringIO()
    with (
        patch("sys.argv", words),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return Ran(end.value.code, out.getvalue(), err.getvalue())
