"""What `vpa report` found. It is also the JSON output, so docs/cli.md lists these fields."""

from vpa_cli.record import Record
from vpa_common.api.quantity import CPU, MEMORY, Amounts

HOURS_A_MONTH = 730


class Prices(Record):
    core_hour: float
    gibibyte_hour: float

    def monthly(self, amounts: Amounts) -> float:
        hourly = amounts[CPU] / 1000 * self.core_hour + amounts[MEMORY] / 2**30 * self.gibibyte_hour
        return round(hourly * HOURS_A_MONTH, 2)


class Balance(Record):
    """Sums over pods, in millicores and bytes. One pod's excess does not cancel another's lack."""

    pods: int
    requested: Amounts
    recommended: Amounts
    over: Amounts
    under: Amounts
    monthly_saving: float | None


class NodeShare(Record):
    """The mean of a workload's pods on one node."""

    node: str
    requested: Amounts
    recommended: Amounts


class Sized(Record):
    namespace: str
    kind: str
    name: str
    vpa: str
    mode: str
    scope: str | None
    has_recommendation: bool
    balance: Balance
    by_node: list[NodeShare]


class Unsized(Record):
    """A workload that has no VPA."""

    namespace: str
    kind: str
    name: str
    pods: int
    requested: Amounts


class Pool(Record):
    value: str
    nodes: int
    smallest: Amounts
    largest: Amounts
    needed_now: int
    needed_after: int
    pods_too_large: int  # After right-sizing. Each is counted as one node.


class NodeEstimate(Record):
    label: str
    pools: list[Pool]
    ignores: str


class Report(Record):
    namespace: str | None
    taken_at: str
    prices: Prices | None
    workloads: list[Sized]
    total: Balance
    without_vpa: list[Unsized]
    node_estimate: NodeEstimate | None
    notes: list[str]
