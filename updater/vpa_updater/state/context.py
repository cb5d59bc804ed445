"""What methods and guards are given: the state that lasts from pass to pass, and one VPA's part of a pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vpa_common.api.gates import Gates
from vpa_common.api.lazy import cached_property
from vpa_common.api.meta import Key, WorkloadId
from vpa_common.api.pause import Pause
from vpa_common.api.pod import Containers, Pod
from vpa_common.api.status import VpaStatus
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.cores import whole_core_containers
from vpa_common.sizing.drift import DriftSettings
from vpa_common.sizing.groups import GroupIndex
from vpa_common.sizing.plan.inputs import Situation, own_group
from vpa_common.sizing.reasons import Reason, Why
from vpa_common.sizing.record import Record
from vpa_common.sizing.sizer import Sizer, SizingSettings
from vpa_updater.settings import UpdaterSettings
from vpa_updater.state.availability import Availability
from vpa_updater.state.candidates import Candidate, by_priority
from vpa_updater.state.capacity import CapacityLedger
from vpa_updater.state.cluster import ClusterView
from vpa_updater.state.expectations import Expectations
from vpa_updater.state.failures import FRESH_SECONDS
from vpa_updater.state.fair_share import FairShare
from vpa_updater.state.finder import CandidateFinder
from vpa_updater.state.findings import Findings
from vpa_updater.state.full_nodes import FullNodes
from vpa_updater.state.infeasible import InfeasibleResizes
from vpa_updater.state.records import Records
from vpa_updater.state.replacements import Replacements
from vpa_updater.state.windows import why_closed

_SHARE_PASSES = 5
_NO_FINDINGS = Findings()
_NO_GROUPS = GroupIndex(VpaStatus(), "", ())


class Clock(NamedTuple):
    now: Callable[[], float]  # Unix seconds.
    monotonic: Callable[[], float]


@dataclass
class State:
    view: ClusterView
    clock: Clock
    settings: UpdaterSettings = field(default_factory=UpdaterSettings)
    drift: DriftSettings = field(default_factory=DriftSettings)
    sizing: SizingSettings = field(default_factory=SizingSettings)
    gates: Gates = field(default_factory=Gates)
    is_stale: Callable[[], object] = lambda: False  # Whether the view may be behind the API server.

    def __post_init__(self) -> None:
        self.capacity = CapacityLedger(self.view)
        self.fair_share = FairShare(self.view, self.capacity, self.sizer)
        self.full_nodes = FullNodes(self.view, self.settings.move_wait)
        self.expectations = Expectations()
        self.infeasible = InfeasibleResizes()
        self.records = Records(self.view)
        self.replacements = Replacements(self.settings.updater_interval)
        self.webhook_problem: Why | None = None  # Going by its Lease.
        self.controllers: dict[Key, list[WorkloadId]] = {}  # Of each VPA, when the pass began.
        self.nodes_at_share: dict[str, float] = {}  # When the DaemonSets' share last capped a pod on each.

    def begin_pass(self) -> None:
        view, now = self.view, self.clock.now()
        self.controllers = view.controllers_by_vpa()
        self.capacity.begin_pass()
        self.fair_share.begin_pass()
        self.expectations.expire(view.pods.objects, now)
        self.replacements.expire({vpa.metadata.uid for vpa in view.vpas.objects.values()}, now)
        view.changes.keep_only({each for controllers in self.controllers.values() for each in controllers})
        self.full_nodes.begin_pass(now)
        self.infeasible.expire(view.pods.objects)
        since = now - _SHARE_PASSES * self.settings.updater_interval
        self.nodes_at_share = {name: at for name, at in self.nodes_at_share.items() if at > since}

    def sizer(self, vpa: Vpa) -> Sizer:
        rules, nodes = self.view.rules(vpa.metadata.namespace), self.view.nodes.objects.values()
        whole_cores = whole_core_containers(vpa.metadata.annotations)
        # The webhook's gate decides whether replacements are boosted, so allow for it whatever ours says.
        support, daemons_on = self.view.resize_support, self.view.daemons_on
        return Sizer(vpa.spec, rules, nodes, self.sizing, True, support, whole_cores, daemons_on)


class VpaContext:
    """One VPA in one pass. Each part is worked out when it is first asked for."""

    def __init__(self, state: State, vpa: Vpa, controllers: Sequence[WorkloadId]) -> None:
        self.state = state
        self.vpa = vpa
        self.controllers = controllers
        self.mode = vpa.spec.mode
        self.now = state.clock.now()
        self.record = state.records.of(vpa)
        self._watched_shards = dict(state.view.record_shards(vpa))
        self.pause = state.view.pause(vpa)
        self.findings = _NO_FINDINGS  # The planner fills this in.
        self._whole_groups = state.view.groups(vpa)
        self.groups = self._whole_groups or state.view.groups(vpa, or_last_whole=True) or _NO_GROUPS

    @property
    def updates_pods(self) -> bool:
        return self.mode.resizes or self.mode.evicts

    @property
    def circumstances(self) -> tuple[Pause | None, tuple[Why, ...], Why | None]:
        """Its pause, the rights that the updater lacks, and why its windows are closed."""
        closed = why_closed(self.vpa.spec.update_policy.windows, self.now)
        return self.pause, self.state.view.missing_rights(), closed

    @cached_property
    def obstacle(self) -> Why | None:
        """Why the recommendation can't be used just now."""
        spec, status = self.vpa.spec, self.vpa.status
        if self._whole_groups is None:
            return Why(Reason.SliceMissing, "a slice of the VPA's groups is missing")
        # Until the groups for a new scope are published, every pod would seem to need the workload-wide size.
        is_status_behind = status.observed_generation not in (None, self.vpa.metadata.generation)
        if spec.scope and status.scope != spec.scope and (status.scope or is_status_behind):
            return Why(Reason.ScopePending, f"the groups for the scope {spec.scope} are not published yet")
        return None

    @cached_property
    def availability(self) -> Availability:
        state = self.state
        return Availability(
            state.view, state.expectations, state.settings, self.vpa, self.controllers, self.now
        )

    @property
    def pods(self) -> list[Pod]:
        """The live pods that have a node."""
        return self.availability.pods

    @cached_property
    def troubled_pods(self) -> list[Pod]:
        """Those that are not Ready or have just had a container end, with or without a node."""
        ailing, fresh = self.state.view.ailing, self.now - FRESH_SECONDS
        pods = (pod for each in self.controllers if each in ailing for pod in ailing[each].values())
        recent = (
            pod for pod in pods if pod.ready_since is None or any(e.finished > fresh for e in pod.exits)
        )
        return sorted(
            (pod for pod in recent if not pod.is_deleted and self.governs(pod)), key=lambda p: p.name
        )

    @cached_property
    def sizer(self) -> Sizer:
        return self.state.sizer(self.vpa)

    @cached_property
    def finder(self) -> CandidateFinder:
        state, spec = self.state, self.vpa.spec
        own_threshold = spec.update_policy.evict_after_oom_seconds if state.gates.per_vpa_config else None
        pause, missing_rights, closed_window = self.circumstances
        return CandidateFinder(
            state.view,
            Situation.of(self.vpa, self.record, pause, missing_rights),
            self.record,
            self.groups,
            self.now,
            closed_window,
            state.settings,
            state.drift,
            own_threshold or state.drift.evict_after_oom_threshold,
        )

    @cached_property
    def drifted(self) -> list[Candidate]:
        """The pods that are due, or whose pending resize is outdated, most pressing first."""
        return by_priority(self.findings.due) if self.findings.due and not self.obstacle else []

    @property
    def following(self) -> list[Candidate]:
        """The pods whose CPU lags their load, most pressing first."""
        return by_priority(self.findings.following) if self.findings.following and not self.obstacle else []

    def may_evict(self, pod: Pod) -> bool:
        """Whether the mode allows it. In an in-place mode, a stateful pod that is Ready stays."""
        is_kept = self.mode.resizes and pod.ready_since is not None and self.state.view.is_stateful(pod)
        return self.mode.evicts and not is_kept

    def is_webhook_behind(self, pod: Pod) -> bool:
        """Whether the plan that our watch showed when this pass began gives a replacement another size."""
        group = own_group(self.vpa, self.finder.scopes_at_admission(pod))
        watched = Record.read(self.vpa, self._watched_shards, only=(group, None))
        node = self.state.view.placement(pod).fixed_node
        theirs, ours = (
            self.sizer.new_pod(pod, self.finder.for_replacement(pod, record), node, ()).settled
            for record in (watched, self.record)
        )
        return theirs != ours

    def resize_obstacle(self, pod: Pod, containers: Containers, *, follows_load: bool = False) -> str | None:
        """Why the API server would refuse this resize, or has just refused one."""
        obstacle = self.state.view.resize_support.obstacle(pod.spec, pod.current, containers)
        return obstacle or self.state.expectations.refusal(pod, follows_load=follows_load)

    def governs(self, pod: Pod) -> bool:
        found = self.state.view.vpa_of(pod)
        return found is not None and found.key == self.vpa.key
