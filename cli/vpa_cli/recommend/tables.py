"""The result for people to read: the recommendations, and then the scopes side by side."""

from collections.abc import Iterator, Sequence

from vpa_cli.hpa import HpaSizing, print_hpa
from vpa_cli.output import print_table, say
from vpa_cli.prices import ONLY_WHEN_NODES_GO, Prices
from vpa_cli.recommend.comparing import ORDINAL, Candidate, Comparison, Size
from vpa_cli.units import RESOURCE_NAMES, counted, short_amount, short_duration, short_range
from vpa_common.api.quantity import CPU, MEMORY, SIZED_RESOURCES
from vpa_common.api.vpa import HOSTNAME, INSTANCE_TYPE

_SCOPE_NAMES = {"": "none", INSTANCE_TYPE: "instance type", HOSTNAME: "hostname", ORDINAL: "ordinal"}
_MOST_SHORTFALLS = 5


def print_tables(comparisons: Sequence[Comparison], with_namespace: bool, prices: Prices | None) -> None:
    headers = ["NAMESPACE", "WORKLOAD", "CONTAINER", "PODS", "HISTORY", "SCOPE"]
    headers += ["CPU TODAY", "CPU TARGET", "LIMIT", "MEMORY TODAY", "MEMORY TARGET", "LIMIT", "PEAK"]
    first = 0 if with_namespace else 1
    print_table(headers[first:], [row[first:] for each in comparisons for row in _container_rows(each)])
    for comparison in comparisons:
        if len(comparison.candidates) > 1:
            say()
            _print_scopes(comparison, prices)
        identity = comparison.workload.id
        print_hpa(HpaSizing.of(comparison.hpa), f"{identity.kind} {identity.namespace}/{identity.name} has")
    say()
    for resource, name in ((CPU, "cores"), (MEMORY, "memory")):
        today = sum(each.today.total(resource) for each in comparisons)
        after = sum(each.suggested.total(resource) for each in comparisons)
        change = f"{_total(resource, abs(today - after))} {'less' if after <= today else 'more'}"
        say(
            f"Total {name}: {_total(resource, today)} requested today, "
            f"{_total(resource, after)} as suggested ({change})."
        )
    if prices:
        saving = sum(each.monthly_saving(each.suggested, prices) for each in comparisons)
        say(f"That {'saves' if saving >= 0 else 'adds'} {abs(saving):,.2f} a month. {ONLY_WHEN_NODES_GO}")


def _container_rows(comparison: Comparison) -> Iterator[list[object]]:
    identity = comparison.workload.id
    suggested = comparison.suggested
    by_container: dict[str, list[Size]] = {}
    for size in suggested.sizes or comparison.idle:
        by_container.setdefault(size.container, []).append(size)
    for container, sizes in by_container.items():
        row: list[object] = [identity.namespace, f"{identity.kind.lower()}/{identity.name}", container]
        row += [
            len(sizes) if suggested.sizes else 0,
            short_duration(comparison.history_seconds),
            _scope_name(suggested),
        ]
        targets = [size.target for size in sizes]
        for resource in SIZED_RESOURCES:
            row.append(_spread(resource, [size.request.get(resource, 0) for size in sizes]))
            is_left_alone = resource in comparison.left_to_hpa
            amounts = [target[resource] for target in targets if resource in target]
            row.append("(HPA)" if is_left_alone else _spread(resource, amounts))
            row.append(_spread(resource, [size.limit[resource] for size in sizes if resource in size.limit]))
        yield [*row, _spread(MEMORY, [size.peak_memory for size in sizes if size.peak_memory])]


def _print_scopes(comparison: Comparison, prices: Prices | None) -> None:
    identity = comparison.workload.id
    pods = len(comparison.workload.pods)
    say(f"{identity.kind} {identity.namespace}/{identity.name}, {counted(pods, 'pod')}", bold=True)
    rows = []
    for each in (comparison.today, *comparison.candidates):
        is_today = each is comparison.today
        row: list[object] = ["(today)" if is_today else _scope_name(each), each.group_count or "-"]
        for resource in SIZED_RESOURCES:
            row.append(_total(resource, each.total(resource)))
            row.append("-" if is_today else _saving(comparison, each, resource))
        if prices:
            row.append("-" if is_today else f"{comparison.monthly_saving(each, prices):,.2f}")
        row.append(each.short_pods if comparison.judged_pods else "?")
        rows.append([*row, "<- suggested" if each is comparison.suggested else ""])
    headers = ["SCOPE", "GROUPS", "CORES", "CORES SAVED", "MEMORY", "MEMORY SAVED"]
    headers += [*(["SAVED A MONTH"] if prices else []), "PODS SHORT", ""]
    print_table(headers, rows, right=range(1, len(headers) - 1), indent=2)
    if comparison.has_a_leader:
        say("  Some pods are far busier than others, as a primary is. After a failover its load would meet a")
        say("  small pod, so the ordinal scope is not suggested. Use it only if that role can never move.")
    if unjudged := pods - comparison.judged_pods:
        say(f"  There is no history for the node or ordinal of {counted(unjudged, 'pod')}.")
    if shortfalls := comparison.candidates[0].shortfalls:
        say("  With no scope, these would get less than they use:")
        for short in shortfalls[:_MOST_SHORTFALLS]:
            say(
                f"    {short.pod} on {short.node or 'no node'}, container {short.container}: "
                f"{short_amount(short.resource, short.gets)} {RESOURCE_NAMES[short.resource]}, "
                f"but uses {short_amount(short.resource, short.uses)}"
            )
        if rest := shortfalls[_MOST_SHORTFALLS:]:
            say(f"    and {len(rest):,} more, which -o json lists")


def _saving(comparison: Comparison, candidate: Candidate, resource: str) -> str:
    saved = comparison.saving(candidate, resource)
    today = comparison.today.total(resource)
    return _total(resource, saved) + (f" ({saved / today:.0%})" if today else "")


def _total(resource: str, amount: int) -> str:
    """In one unit, so that a column can be compared at a glance."""
    return f"{amount / 1000:.2f}" if resource == CPU else f"{amount / 2**30:.2f}Gi"


def _spread(resource: str, amounts: list[int]) -> str:
    return short_range(resource, min(amounts), max(amounts)) if amounts else "-"


def _scope_name(candidate: Candidate) -> str:
    return _SCOPE_NAMES.get(candidate.scope, candidate.scope)
