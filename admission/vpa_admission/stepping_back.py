"""Warns whoever may take pods away from a VPA or its policy, if they would fail at the template's size."""

from collections.abc import Iterator, Mapping
from typing import Any

from vpa_common.api.meta import Key
from vpa_common.api.policy import POLICY_LABEL, POLICY_NAME
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.reasons import Reason


def warnings_for(
    vpas: Mapping[Key, Vpa], key: Key, spec: Any, old_spec: Any, *, is_policy: bool
) -> Iterator[str]:
    """`spec` is None for a deletion, and `old_spec` for a new object."""
    if old_spec is None:
        affected = [] if is_policy or not _is_off(spec, is_policy) else _displaced(vpas, key[0], spec)
    elif not (spec is None or _may_size_less(spec, old_spec, is_policy)):
        return
    elif is_policy:
        affected = [vpa for vpa in vpas.values() if _policy_of(vpa) == key[1]]
    else:
        affected = [vpas[key]] if key in vpas else []
    for vpa in affected:
        if message := vpa.condition(Reason.TemplateTooSmall.name):
            yield f"{Reason.TemplateTooSmall.name} in VPA {'/'.join(vpa.key)}: {message}"


def _displaced(vpas: Mapping[Key, Vpa], namespace: str, spec: Any) -> list[Vpa]:
    """A policy deletes its VPA once the workload has one of its own."""
    ref = spec.get("targetRef")
    target = (ref.get("kind"), ref.get("name")) if isinstance(ref, dict) else None
    return [
        vpa
        for key, vpa in vpas.items()
        if key[0] == namespace and _policy_of(vpa) and (vpa.target.kind, vpa.target.name) == target
    ]


def _may_size_less(spec: Any, old_spec: Any, is_policy: bool) -> bool:
    """A selector or a container policy can leave pods out just as the mode Off does."""
    return not _is_off(old_spec, is_policy) and (
        _is_off(spec, is_policy) or _without_update_policy(spec) != _without_update_policy(old_spec)
    )


def _without_update_policy(spec: Any) -> Any:
    if not isinstance(spec, dict):
        return spec
    return {name: _without_update_policy(part) for name, part in spec.items() if name != "updatePolicy"}


def _policy_of(vpa: Vpa) -> str | None:
    label = vpa.metadata.labels.get(POLICY_LABEL)
    return label and vpa.metadata.annotations.get(POLICY_NAME, label)


def _is_off(spec: Any, is_policy: bool) -> bool:
    for name in ("template", "updatePolicy", "updateMode")[not is_policy :]:
        spec = spec.get(name) if isinstance(spec, dict) else None
    # YAML reads an unquoted Off as false. A policy's default mode is Off, and a VPA's is not.
    return spec in ("Off", False) or (is_policy and spec is None)
