"""Writes a VPA's slices and then the status that names them, when they differ from what is stored."""

import logging
from collections.abc import Iterable

import msgspec

from vpa_common.api.codec import to_plain
from vpa_common.api.hpa_status import HpaStatus
from vpa_common.api.meta import Key
from vpa_common.api.pod import Pod
from vpa_common.api.status import SLICE_FORMAT, Condition, Learning, Recommendation, VpaStatus
from vpa_common.api.vpa import Vpa
from vpa_common.kube.client import ApiError
from vpa_common.kube.cluster import RuledCluster
from vpa_common.kube.indexes import index_by
from vpa_common.kube.resources import SLICES, VPAS, owned_by
from vpa_common.sizing.reasons import Reason, Why
from vpa_recommender.estimating.entries import Entries
from vpa_recommender.publishing.conditions import (
    OUR_CONDITIONS,
    UPDATERS_CONDITIONS,
    merge_conditions,
    warning,
)
from vpa_recommender.publishing.layout import GroupSizes, Layout, lay_out
from vpa_recommender.publishing.new_pods import NewPodTargets
from vpa_recommender.writing import put

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, cluster: RuledCluster) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._slices_of = index_by(cluster.slices, lambda each: (each.metadata.namespace, each.vpa_name))
        self._sizes: dict[Key, GroupSizes] = {}
        self._new_pods = NewPodTargets(cluster)

    async def publish(
        self,
        vpa: Vpa,
        entries: Entries,
        pods: list[Pod],
        rest: VpaStatus,
        conditions: Iterable[Condition],
        now: float,
    ) -> None:
        """`pods` are those that the VPA governs, and `rest` has the status's other fields.

        Raises ApiError. A conflict means that the VPA has changed, and the next pass starts from that.
        """
        groups = self._sizes.setdefault(vpa.key, GroupSizes()).of(entries, vpa.spec.scope)
        layout = lay_out(vpa, groups, self._cluster.slices.is_available)
        try:
            await self._write_slices(vpa, layout)
        except ApiError as error:
            if error.status != 403:
                raise
            layout = lay_out(vpa, groups, can_slice=False)
        if layout.left_out:
            message = (
                f"{layout.left_out} groups do not fit the status, and RecommendationSlices can't be written"
            )
            conditions = [*conditions, warning(Why(Reason.GroupsNotStored, message))]
        rest = msgspec.structs.replace(
            rest, conditions=merge_conditions(vpa.status.conditions, conditions, now)
        )
        status = msgspec.structs.replace(
            rest,
            recommendation=Recommendation(self._new_pods.entries(vpa, rest, entries, pods, now)),
            scope=vpa.spec.scope,
            phase=vpa.status.phase,
            recommendation_groups=layout.in_status.own,
            fallback_groups=layout.in_status.fallbacks,
            recommendation_slices=list(layout.slices),
            observed_generation=vpa.metadata.generation,
        )
        if status != vpa.status:
            await self._write_status(vpa, status)
            return
        # Only now does the stored status no longer name them.
        for name, stale in list(self._slices_of.get(vpa.key, {}).items()):
            if name not in layout.slices:
                await self._client.delete(SLICES.path(*stale.key), stale.metadata.uid)

    def forget_deleted(self) -> None:
        self._sizes = {key: sizes for key, sizes in self._sizes.items() if key in self._cluster.vpas.objects}
        self._new_pods.forget_deleted()

    async def _write_slices(self, vpa: Vpa, layout: Layout) -> None:
        for name, groups in layout.slices.items():
            old = self._slices_of.get(vpa.key, {}).get(name)
            if (
                not old
                or (old.recommendation_groups, old.fallback_groups) != groups
                or old.version != SLICE_FORMAT
            ):
                fields = {"recommendationGroups": groups.own, "fallbackGroups": groups.fallbacks}
                identity = {"version": SLICE_FORMAT, "vpaName": vpa.metadata.name, "scope": vpa.spec.scope}
                await put(self._client, SLICES, owned_by(vpa, name), old is not None, **identity, **fields)

    async def _write_status(self, vpa: Vpa, status: VpaStatus) -> None:
        """A merge patch of our own fields, so that those we don't know survive."""
        assert status.recommendation and status.learning
        fields = {
            "recommendation": {
                "containerRecommendations": status.recommendation.container_recommendations or None
            },
            # A merge patch keeps what it leaves out, so each unset field is named.
            "learning": dict.fromkeys(Learning.__struct_encode_fields__) | to_plain(status.learning),
            "hpa": status.hpa and dict.fromkeys(HpaStatus.__struct_encode_fields__) | to_plain(status.hpa),
            "conditions": await self._whole_conditions(vpa, status.conditions),
            "observedGeneration": status.observed_generation,
            "scope": status.scope or None,
            "recommendationGroups": status.recommendation_groups or None,
            "fallbackGroups": status.fallback_groups or None,
            "recommendationSlices": status.recommendation_slices or None,
            "nearMemoryLimit": status.near_memory_limit or None,
            "scaleUpPoints": status.scale_up_points or None,
            "nodesShortOfMemory": status.nodes_short_of_memory or None,
        }
        body = {"metadata": {"resourceVersion": vpa.metadata.resource_version}, "status": fields}
        await self._client.patch(VPAS.path(*vpa.key, "status"), body)
        log.debug("Wrote the status", extra={"vpa": "/".join(vpa.key)})

    async def _whole_conditions(self, vpa: Vpa, conditions: list[Condition]) -> list[object]:
        """A patch replaces the list, and a third party's conditions may have fields that the cache skips."""
        theirs = {}
        if {each.type for each in conditions} - OUR_CONDITIONS - UPDATERS_CONDITIONS:
            stored = msgspec.json.decode(await self._client.get(VPAS.path(*vpa.key)))
            found = stored.get("status", {}).get("conditions", ())
            theirs = {each["type"]: each for each in found if each["type"] not in OUR_CONDITIONS}
        return [theirs.get(each.type, each) for each in conditions]
