"""The command looks at the cluster that kubectl would, as the same user."""

import asyncio
import json
import os
import sys

import pytest
import yaml

from tests.cli.invoking import vpa
from vpa_cli.kubeconfig import sign_in
from vpa_lab.processes import free_port


def write_kubeconfig(path, *, is_current=True, user=None):
    """Its context and namespace have the file's name. Nothing listens on its port."""
    name = path.name
    document = {
        "current-context": name if is_current else "",
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": name, "user": user or {"token": "hush"}}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(document))
    return path


def plugin(program):
    call = {"command": sys.executable, "args": ["-c", program]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **call}}


@pytest.mark.parametrize(("context", "chosen"), [(None, "staging"), ("production", "production")])
def test_the_first_file_that_names_a_current_context_wins(tmp_path, monkeypatch, context, chosen):
    (tmp_path / "empty").touch()
    write_kubeconfig(tmp_path / "spare", is_current=False)
    write_kubeconfig(tmp_path / "staging")
    write_kubeconfig(tmp_path / "production")
    names = "missing", "empty", "spare", "staging", "production"
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in names))
    assert asyncio.run(sign_in(None, context)).namespace == chosen


def test_an_empty_variable_means_the_home_folders_file(tmp_path, monkeypatch):
    write_kubeconfig(tmp_path / ".kube/config")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", "")
    assert asyncio.run(sign_in(None, None)).namespace == "config"


def test_a_missing_file_is_named_as_missing(tmp_path):
    ran = vpa("report", kubeconfig=tmp_path / "absent")
    assert ran.code == 1 and "absent is missing" in ran.err and ran.err.count("\n") == 1


def test_a_plugins_token_is_used(tmp_path):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    user = plugin(f"print({json.dumps({**answer, 'status': {'token': 'fresh'}})!r})")
    credentials = asyncio.run(sign_in(str(write_kubeconfig(tmp_path / "config", user=user)), None))
    assert asyncio.run(credentials.authorization()) == "Bearer fresh"


def test_a_plugin_that_fails_stops_the_command(tmp_path):
    user = plugin("raise SystemExit('your login has expired')")
    ran = vpa("doctor", kubeconfig=write_kubeconfig(tmp_path / "config", user=user))
    assert (ran.code, ran.out) == (1, "")
    assert "credential plugin failed" in ran.err and "your login has expired" in ran.err
