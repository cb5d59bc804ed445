"""The stored checkpoints, found by the VPA that they belong to."""

import time

from vpa_common.api.checkpoint import CheckpointFile, decode_checkpoint_file
from vpa_common.api.meta import Key
from vpa_common.kube.cluster import Cluster
from vpa_common.kube.indexes import index_by
from vpa_common.kube.resources import CHECKPOINTS, GROUP_CHECKPOINTS

_WATCH_LAG_SECONDS = 600


class Shelf:
    """Watched only once we lead, so a new leader reads what the last one wrote."""

    def __init__(self, cluster: Cluster) -> None:
        self.workloads = cluster.watch(
            CHECKPOINTS, decode_checkpoint_file, needed_for="history across restarts"
        )
        self.groups = cluster.watch(
            GROUP_CHECKPOINTS, decode_checkpoint_file, needed_for="group history across restarts"
        )
        self._workloads_of = index_by(self.workloads, owner_of)
        self._groups_of = index_by(self.groups, owner_of)
        self._unreadable: dict[str, str] = {}  # By UID. These are never overwritten.
        self._known: dict[Key, float] = {}  # When each was last loaded or written, on the monotonic clock.

    def mark_known(self, key: Key) -> None:
        """Its history is in memory, so it may be overwritten and must not be loaded again."""
        self._known[key] = time.monotonic()

    def is_known(self, file: CheckpointFile) -> bool:
        return file.key in self._known

    def forget_deleted(self) -> None:
        recent = time.monotonic() - _WATCH_LAG_SECONDS
        stored = self.workloads.objects.keys() | self.groups.objects.keys()
        self._known = {key: at for key, at in self._known.items() if at > recent or key in stored}

    def workload_files(self, vpa: Key) -> list[CheckpointFile]:
        return list(self._workloads_of.get(vpa, {}).values())

    def group_files(self, vpa: Key) -> list[CheckpointFile]:
        return list(self._groups_of.get(vpa, {}).values())

    def mark_unreadable(self, file: CheckpointFile, problem: str) -> None:
        self._unreadable[file.metadata.uid] = f"{file.metadata.name} was not loaded: {problem}"

    def is_readable(self, file: CheckpointFile) -> bool:
        return file.metadata.uid not in self._unreadable

    def problems(self, vpa: Key) -> list[str]:
        files = self.workload_files(vpa) + self.group_files(vpa) if self._unreadable else []
        return sorted(self._unreadable[file.metadata.uid] for file in files if not self.is_readable(file))


def owner_of(file: CheckpointFile) -> Key:
    return file.metadata.namespace, file.vpa_name
