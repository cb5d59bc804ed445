"""The sizes that a VPA would give new pods, by the webhook's own plan and sizing."""

from collections.abc import Hashable

from vpa_common.api.pod import Pod
from vpa_common.api.vpa import UpdateMode, Vpa
from vpa_common.sizing.groups import Advice, GroupIndex, Scope
from vpa_common.sizing.plan import next_plan
from vpa_common.sizing.plan.inputs import Inputs
from vpa_common.sizing.plan.result import Plan
from vpa_common.sizing.sizer import NewPodSize
from vpa_updater.state.context import State, VpaContext


class NewPods:
    """For one VPA. With `as_if_acting`, one in mode Off answers as it would once it was switched on.

    `groups` replaces what the VPA has published.
    """

    def __init__(
        self, state: State, vpa: Vpa, *, as_if_acting: bool = False, groups: GroupIndex | None = None
    ) -> None:
        is_supposed = as_if_acting and vpa.spec.mode is UpdateMode.OFF
        context = VpaContext(state, vpa.in_mode(UpdateMode.IN_PLACE_OR_RECREATE) if is_supposed else vpa, ())
        context.groups = groups or context.groups
        self.vpa, self.sizer = context.vpa, context.sizer
        self._view, self._finder = state.view, context.finder
        self._known: dict[Hashable, NewPodSize] = {}

    def plan(self, pod: Pod, scopes: tuple[Scope, ...] = (), advice: Advice | None = None) -> Plan:
        """`advice` replaces the recommendation."""
        finder = self._finder
        advice = advice or finder.groups.advise(pod, scopes)
        return next_plan(Inputs.of(finder.situation, finder.record, pod, scopes, advice), finder.now)

    def scopes_at_admission(self, pod: Pod) -> tuple[Scope, ...]:
        return self._finder.scopes_at_admission(pod)

    def at_admission(self, pod: Pod) -> NewPodSize:
        """What the pod's replacement would get, if there is room and quota for it."""
        return self._size(pod, self.scopes_at_admission(pod))

    def once_placed(self, pod: Pod) -> NewPodSize:
        """The same, but on this pod's node, where an in-place mode would give it its group's size."""
        return self._size(pod, self._finder.scopes(pod))

    def _size(self, pod: Pod, scopes: tuple[Scope, ...]) -> NewPodSize:
        node = self._view.placement(pod).fixed_node
        # Siblings share their equal parts, and the snapshot keeps them alive.
        key = id(pod.spec), id(pod.annotations), scopes, id(node)
        if key not in self._known:
            self._known[key] = self.sizer.new_pod(pod, self.plan(pod, scopes).for_new_pod, node, ())
        return self._known[key]
