"""Picks out the kills that call for more memory."""

from collections.abc import Iterable

from vpa_common.api.pod import Exit, Pod
from vpa_common.api.quantity import MEMORY
from vpa_common.sizing.kills import needs_more_memory
from vpa_common.sizing.plan.inputs import Kill
from vpa_common.sizing.sizes import size_key, sizes_of
from vpa_updater.state.context import VpaContext
from vpa_updater.state.failures import FRESH_SECONDS
from vpa_updater.state.pod_changes import SeenExit


def own_kills(exits: Iterable[SeenExit], context: VpaContext) -> list[Kill]:
    """Not one that is old, or in a container that we don't size, or for the node's sake.

    If a node's clock is ahead, we date a kill by when we saw it. One that we did not see may be of any age.
    """
    return [
        Kill(pod, ended.container, min(ended.finished, context.now), is_witnessed)
        for pod, ended, is_witnessed in exits
        if context.now - ended.finished <= FRESH_SECONDS
        and (is_witnessed or ended.finished <= context.now)
        and MEMORY in context.vpa.spec.policy_for(ended.container).resources
        and context.governs(pod)
        and was_short_of_memory(pod, ended, context)
    ]


def was_short_of_memory(pod: Pod, ended: Exit, context: VpaContext) -> bool:
    view, node = context.state.view, context.state.view.node(pod.node_name)
    entry = context.groups.advise(pod, context.finder.scopes(pod)).containers.get(ended.container)
    return needs_more_memory(
        ended,
        used=entry.peak_memory.value if entry and entry.peak_memory else 0,
        limit=sizes_of(pod.current).get(size_key(ended.container, "limits", MEMORY), 0),
        node_was_short=view.system_ooms.was_reported(pod.node_name, ended.finished)
        or bool(node and node.is_short_of_memory)
        or pod.node_name in context.vpa.status.nodes_short_of_memory,
    )
