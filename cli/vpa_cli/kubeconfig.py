"""Reads the kubeconfig as kubectl does, where the `kubernetes` library would do otherwise."""

import logging
import os
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import yaml

from vpa_cli.errors import CliError
from vpa_common.kube.credentials import ConfigurationError, Credentials, from_kubeconfig

_LIBRARY_LOG = logging.getLogger("kubernetes.aio.config")


async def sign_in(kubeconfig: str | None, context: str | None) -> Credentials:
    files = _files(kubeconfig)
    if len(files) > 1:
        # The library takes the last file's, and so could look at another cluster than kubectl does.
        context = context or next(filter(None, map(_current_context, files)), None)
    # The library only logs that a credential plugin failed, and then goes on as an anonymous user.
    complaints = BufferingHandler(capacity=100)
    complaints.setLevel(logging.ERROR)
    _LIBRARY_LOG.addHandler(complaints)
    try:
        credentials = await from_kubeconfig(os.pathsep.join(files), context)
    except ConfigurationError as error:
        raise CliError(str(error)) from None
    finally:
        _LIBRARY_LOG.removeHandler(complaints)
    if complaints.buffer:
        raise CliError(f"the kubeconfig's credential plugin failed: {complaints.buffer[0].getMessage()}")
    return credentials


def _files(kubeconfig: str | None) -> list[str]:
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(each).expanduser() for each in named.split(os.pathsep) if each]
    if found := [str(each) for each in paths if _has_content(each)]:
        return found
    raise CliError(f"the kubeconfig {named} is missing or empty: name one with --kubeconfig or KUBECONFIG")


def _has_content(path: Path) -> bool:
    # A pipe, as from `<(...)`, has no size.
    return path.stat().st_size > 0 if path.is_file() else path.exists()


def _current_context(file: str) -> str | None:
    """A file that can't be read is left for the library to refuse. A pipe can be read only once."""
    with suppress(OSError, ValueError, yaml.YAMLError):
        if Path(file).is_file() and isinstance(document := yaml.safe_load(Path(file).read_bytes()), dict):
            return document.get("current-context")
    return None
