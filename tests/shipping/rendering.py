import json
import subprocess
from pathlib import Path

import yaml

from vpa_lab.programs import find_program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "manifests/chart"


def run(program, *arguments, stdin=""):
    command = [find_program(program), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=ROOT)


def helm_template(values=None, namespace="kube-system"):
    arguments = ["template", "scoped-vpa", CHART, f"--namespace={namespace}", "--values=-"]
    return run("helm", *arguments, stdin=json.dumps(values or {}))


def documents(done):
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each]


def render(values=None, namespace="kube-system"):
    """The chart's objects, less the CRDs unless the values ask for them."""
    return documents(helm_template({"crds": {"install": False}, **(values or {})}, namespace))


def named(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}
