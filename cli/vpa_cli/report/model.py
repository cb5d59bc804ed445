"""What `vpa report` found. It is also the JSON output, which docs/reference/commands.md lists."""

from collections import Counter
from collections.abc import Iterable

from vpa_cli.hpa import HpaSizing
from vpa_cli.prices import Prices
from vpa_cli.record import Record
from vpa_cli.safety import Safety
from vpa_cli.ways_out import WayOut
from vpa_common.api.quantity import Amounts
from vpa_common.sizing.reasons import Reason, Why

PODS_FAILING = "PodsFailing"


class Balance(Record):
    """Sums over pods, in millicores and bytes. One pod's excess does not cancel another's lack."""

    pods: int
    requested: Amounts
    recommended: Amounts
    over: Amounts
    under: Amounts
    monthly_saving: float | None  # What is left to save.
    original: Amounts  # What the pods would request at the size that was first seen.
    monthly_saved: float | None  # What has been saved.
    applicable: Amounts  # What we would apply now: the targets, within the safeguards and caps.
    monthly_saving_applicable: float | None


class NodeShare(Record):
    """The mean of a workload's pods on one node."""

    node: str
    requested: Amounts
    recommended: Amounts


class Held(Record):
    """A reason why some of a workload's pods would be held back, or get less than their target."""

    reason: str
    pods: int
    message: str  # For one of them.
    cure: str

    @staticmethod
    def among(pods: Iterable[Iterable[Why]]) -> list["Held"]:
        """From each pod's reasons. The most common come first."""
        counts: Counter[Reason] = Counter()
        examples: dict[Reason, Why] = {}
        for whys in pods:
            for reason, why in {why.reason: why for why in whys}.items():
                counts[reason] += 1
                examples.setdefault(reason, why)
        return [
            Held(each.name, count, examples[each].message, each.cure) for each, count in counts.most_common()
        ]


class DryRun(Record):
    """How many pods each thing would happen to."""

    resized: int = 0
    restarted: int = 0
    evicted: int = 0
    held: int = 0
    kept: int = 0
    unknown: int = 0
    reasons: list[Held] = []


class Sized(Record):
    """A workload that has a VPA."""

    namespace: str
    kind: str
    name: str
    vpa: str
    mode: str
    scope: str | None
    has_recommendation: bool
    balance: Balance
    by_node: list[NodeShare]
    group: str = ""  # The subtotal that it is in.
    fits_no_node: bool = False  # If so, totals count its requests in place of its targets.
    dry_run: DryRun | None = None
    holds: list[Held] = []  # Why `applicable` is not `recommended`.
    safety: Safety | None = None
    conditions: list[str] = []  # Those that the updater has given it, such as RolledBack.
    hpa: HpaSizing | None = None
    ways_out: list[WayOut] = []  # For pods that stay Guaranteed.

    @property
    def is_failing(self) -> bool:
        return PODS_FAILING in self.conditions


class Unsized(Record):
    """A workload that has no VPA."""

    namespace: str
    kind: str
    name: str
    pods: int
    requested: Amounts
    group: str = ""
    policy_line: str = ""  # The line of a VpaPolicy's spec that would cover it.


class Failing(Record):
    """A workload whose pods are down at a size of ours, or for want of memory."""

    namespace: str
    kind: str
    name: str
    vpa: str
    message: str


class Subtotal(Record):
    group: str
    workloads: int
    balance: Balance
    safety: Safety | None = None


class Action(Record):
    """Something that a person could do next."""

    namespace: str
    kind: str
    name: str
    finding: str
    advice: str


class NodeCount(Record):
    instance_type: str
    count: int


class NodeChoice(Record):
    """One way to hold a pool's pods at their targets."""

    nodes: list[NodeCount]
    hourly_price: float
    monthly_cost: float
    pods_too_large: int  # Those that no listed type can hold. They are not in the price.


class Pool(Record):
    value: str
    nodes: int
    smallest: Amounts
    largest: Amounts
    needed_now: int
    needed_after: int
    pods_too_large: int  # After right-sizing. Each is counted as one node.
    monthly_cost_now: float | None = None  # If the price list has the type of each of its nodes.
    cheapest: list[NodeChoice] = []  # The cheapest first.
    removable: int = 0
    removable_after: int = 0


class Blocker(Record):
    """Why a node has to stay."""

    reason: str
    message: str
    cure: str
    pod: str | None  # None only for a node that is marked itself, and has no pod.
    namespace: str | None


class NodeVerdict(Record):
    name: str
    pool: str
    removable: bool  # Today, together with all the others that are.
    blockers: list[Blocker]
    removable_after: bool = False  # The same, once every pod has the size that we would apply.
    monthly_cost: float | None = None


class NodeEstimate(Record):
    label: str
    pools: list[Pool]
    ignores: str
    nodes: list[NodeVerdict] = []


class DayShare(Record):
    namespace: str
    original: Amounts
    requested: Amounts
    used: Amounts | None
    monthly_saved: float | None


class PoolDay(Record):
    pool: str
    nodes: float
    capacity: Amounts
    monthly_node_cost: float | None
    original: Amounts
    requested: Amounts
    used: Amounts | None


class Day(Record):
    """Means over the hours that the recommender saw. What it could not see is None."""

    date: str
    hours: float
    original: Amounts
    requested: Amounts
    used: Amounts | None
    monthly_saved: float | None
    nodes: float | None
    capacity: Amounts | None
    monthly_node_cost: float | None
    pool_label: str
    namespaces: list[DayShare]
    pools: list[PoolDay]


class LedgerChange(Record):
    """What is saved on the last whole day, and how the nodes have changed since the first."""

    first: str
    last: str
    saved: Amounts
    monthly_saved: float | None
    nodes: float | None
    capacity: Amounts | None
    monthly_node_cost: float | None


class Ledger(Record):
    since: str
    until: str
    days: list[Day]
    gaps: list[str]  # The dates with no data.
    change: LedgerChange | None


class Report(Record):
    namespace: str | None
    taken_at: str
    prices: Prices | None
    workloads: list[Sized]
    total: Balance
    without_vpa: list[Unsized]
    node_estimate: NodeEstimate | None
    notes: list[str]
    group_by: str | None = None  # A label key, or None for the namespace.
    subtotals: list[Subtotal] = []
    actions: list[Action] = []
    as_mode: str | None = None
    safety: Safety | None = None  # Of all VPAs, also those with no pod just now.
    ledger: Ledger | None = None
    failing: list[Failing] = []
