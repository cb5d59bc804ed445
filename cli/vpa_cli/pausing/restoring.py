"""`vpa restore`: says what the templates would change and how much room they need, then asks for them."""

from collections import Counter
from collections.abc import Sequence

from vpa_cli.errors import CliError
from vpa_cli.observing import fill, find_vpa, new_view
from vpa_cli.options import Where
from vpa_cli.output import print_table, say, warn
from vpa_cli.pausing.run import set_for_cluster, set_for_many, set_for_one
from vpa_cli.snapshot import connect
from vpa_cli.units import both_amounts, counted, listed, short_amount
from vpa_common.api.annotations import original_containers
from vpa_common.api.meta import Key
from vpa_common.api.pause import Pause
from vpa_common.api.pod import Pod
from vpa_common.api.quantity import SIZED_RESOURCES, Amounts
from vpa_common.api.vpa import Vpa
from vpa_common.sizing.reasons import Reason
from vpa_common.sizing.sizer import free_on, requests_of
from vpa_common.sizing.sizes import sizes_of, template_sizes
from vpa_updater.state.cluster import ClusterView


async def restore(where: Where, name: str | None, *, is_dry_run: bool, is_forced: bool) -> None:
    """With no name, every VPA of the namespace or the cluster."""
    async with connect(where) as (client, namespace):
        view = await new_view(client, namespace, with_neighbours=True)
        await fill(view)
        everything = [vpa for _, vpa in sorted(view.vpas.objects.items())]
        named = [find_vpa(view, name, may_be_unreadable=True)] if name else everything
        vpas = [vpa for vpa in named if _may_restore(vpa, is_forced)]
        _say_what_changes(view, vpas)
        wanted = Pause.FORCE_RESTORE if is_forced else Pause.RESTORE
        if is_dry_run:
            say("This was a dry run, and nothing was changed.")
        elif name and not vpas:
            raise CliError("nothing was restored: raise the template first, or add --force")
        elif name:
            await set_for_one(view, vpas[0], wanted)
        else:
            if not namespace:  # Or a VPA that a policy makes later would start to act.
                await set_for_cluster(client, "true")
            await set_for_many(view, vpas, wanted)
            rest = "" if namespace else " The whole cluster is paused too."
            say(f"Restoring {counted(len(vpas), 'VPA')}, and skipped {len(named) - len(vpas)}.{rest}")
            say("Where the mode allows it, pods that are down go first, and the others as budgets allow.")
            say(f"`vpa resume --all{namespace and ' -n '}{namespace}` ends it.")


def _may_restore(vpa: Vpa, is_forced: bool) -> bool:
    if message := vpa.condition(Reason.TemplateTooSmall.name):
        verb = "restoring by force" if is_forced else "skipping"
        warn(
            f"{verb} {'/'.join(vpa.key)}, whose template is too small ({Reason.TemplateTooSmall.name}). "
            f"{message}"
        )
    return is_forced or not message


def _say_what_changes(view: ClusterView, vpas: Sequence[Vpa]) -> None:
    changing: dict[Key, list[Pod]] = {vpa.key: [] for vpa in vpas}
    for pod in view.pods.objects.values():
        vpa = view.vpa_of(pod) if pod.node_name and not pod.is_deleted else None
        if vpa and vpa.key in changing and template_sizes(pod) != sizes_of(pod.current):
            changing[vpa.key].append(pod)
    pods = [pod for each in changing.values() for pod in each]
    if not pods:
        say("No running pod needs to change.")
        return
    rows = [
        ["/".join(key), len(each), *(short_amount(name, amount) for name, amount in _growth(each).items())]
        for key, each in changing.items()
        if each
    ]
    print_table(("VPA", "PODS", "MORE CPU", "MORE MEMORY"), rows, right=(1, 2, 3))
    modes = {key: view.vpas.objects[key].spec.mode for key, each in changing.items() if each}
    if idle := ["/".join(key) for key, mode in modes.items() if not (mode.resizes or mode.evicts)]:
        warn(
            f"the modes Off and Initial leave running pods alone, so restart those of {listed(idle)} yourself"
        )
    needed = {name: max(amount, 0) for name, amount in _growth(pods).items()}
    say(f"The templates need room for {both_amounts(needed)} more than these pods request now.")
    if view.nodes.is_available and not view.pods.namespace:
        _say_whether_it_fits(view, pods, needed)


def _say_whether_it_fits(view: ClusterView, pods: Sequence[Pod], needed: Amounts) -> None:
    on_node: dict[str, list[Pod]] = {}
    for pod in pods:
        on_node.setdefault(pod.node_name, []).append(pod)
    total, full = Counter[str](), []
    for node in view.nodes.objects.values():
        free, growth = (
            free_on(node, view.pods_on.get(node.name, {}).values()),
            _growth(on_node.get(node.name, ())),
        )
        total.update({name: max(amount, 0) for name, amount in free.items()})
        if any(0 < growth[name] > amount for name, amount in free.items()):
            full.append(node.name)
    say(f"The nodes have {both_amounts({name: total[name] for name in SIZED_RESOURCES})} free.")
    if lacking := {name: amount - total[name] for name, amount in needed.items() if amount > total[name]}:
        say(f"That is {both_amounts(lacking)} too little. Add nodes, or some pods will keep their size.")
    elif full:
        say(f"Some pods must move to another node, since these lack room: {listed(sorted(full))}.")


def _growth(pods: Sequence[Pod]) -> dict[str, int]:
    """Negative where the template asks for less."""
    growth = dict.fromkeys(SIZED_RESOURCES, 0)
    for pod in pods:
        template = requests_of(pod, original_containers(pod.spec.containers, pod.annotations))
        for name, amount in requests_of(pod, pod.current).items():
            growth[name] += template[name] - amount
    return growth
