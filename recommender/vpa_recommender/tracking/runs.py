"""Counts the runs of each CronJob, since its history is judged by its span once it has run three times."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from vpa_common.api.meta import WorkloadId
from vpa_common.api.workload import Workload
from vpa_common.kube.cluster import Cluster
from vpa_recommender.history.model import PodHistory

ENOUGH_RUNS = 3


class Runs(NamedTuple):
    total: int = 0  # Counted up to ENOUGH_RUNS.
    last: str = ""  # The name of the Job that was counted last, or the time of a run that has no Job.

    def including(self, jobs: Collection[str]) -> "Runs":
        """A CronJob's Jobs are named by their time, so those that sort after the last one are new."""
        if self.total >= ENOUGH_RUNS:
            return self
        total = max(self.total + sum(name > self.last for name in jobs), len(jobs))
        return Runs(min(total, ENOUGH_RUNS), max([self.last, *jobs]))


class CronJobRuns:
    """Remembers the latest Jobs of each CronJob, even those that are deleted between two passes."""

    def __init__(self, cluster: Cluster) -> None:
        self._jobs: dict[WorkloadId, list[str]] = {}
        self._cluster = cluster
        cluster.workloads["Job"].listeners.append(self._on_job)

    def jobs_of(self, cron_job: WorkloadId) -> list[str]:
        return self._jobs.get(cron_job, [])

    def add_past_pods(self, cron_job: WorkloadId, pods: Iterable[PodHistory]) -> None:
        for pod in pods:
            # Without owners, the Job's name is the CronJob's and the scheduled time that follows it.
            scheduled = pod.name.removeprefix(f"{cron_job.name}-").partition("-")[0]
            self._add(cron_job, dict(pod.owners).get("Job", f"{cron_job.name}-{scheduled}"))

    def forget_deleted(self) -> None:
        self._jobs = {each: jobs for each, jobs in self._jobs.items() if self._cluster.workload(each)}

    def _on_job(self, _: Workload | None, job: Workload | None) -> None:
        if job and job.controller and job.controller.kind == "CronJob":
            self._add(job.controller, job.name)

    def _add(self, cron_job: WorkloadId, job: str) -> None:
        self._jobs[cron_job] = sorted({job, *self.jobs_of(cron_job)})[-ENOUGH_RUNS:]
