"""A node autoscaler with Karpenter's two guesses at sizes. In all else it is the usual model."""

from simulation.model.nodes import Autoscaler
from simulation.model.state import Node, Pod, Size, amount
from vpa_common.api.node import KARPENTER_POOL


class Karpenter(Autoscaler):
    labels = ((KARPENTER_POOL, "default"),)

    def _free(self, node: Node) -> tuple[int, int]:
        """It takes the DaemonSets' newest pods as their cost, unless the node's own have more."""
        agents = [pod.size for pod in node.pods if pod.pinned_to]
        cpu, memory = (
            free - max(sum(each[place] for each in self._daemons()) - sum(each[place] for each in agents), 0)
            for place, free in enumerate(node.free())
        )
        return cpu, memory

    def _replacement(self, pod: Pod) -> Size:
        """It takes the target of a VPA that acts. The real one also caps that at `maxAllowed`."""
        for (namespace, _), vpa in self._cluster.store.objects["verticalpodautoscalers"].items():
            spec, recommendation = vpa["spec"], vpa.get("status", {}).get("recommendation", {})
            is_own = (namespace, spec["targetRef"]["name"]) == pod.workload.key
            if is_own and spec["updatePolicy"]["updateMode"] != "Off":
                for entry in recommendation.get("containerRecommendations", ()):
                    return Size(amount(entry["target"], "cpu"), amount(entry["target"], "memory"))
        return pod.size
