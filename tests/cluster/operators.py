"""Custom resources in the shapes that real operators give them. The tests play the operators.

| Operator | Owns pods by | Its scale's selector |
| --- | --- | --- |
| Argo Rollouts | Rollout, ReplicaSet | `status.selector` |
| Strimzi | KafkaNodePool, which is not marked as a controller; StrimziPodSet | `status.labelSelector` |
| CloudNativePG | Cluster | `status.selector` |
| Prometheus Operator | Prometheus, a StatefulSet for each shard | none here |
"""

from functools import partial

from tests.cluster.scene import main
from vpa_lab import objects
from vpa_lab.waiting import wait_for

# The API version, the plural, and the paths of the scale's replicas and selector.
_KINDS = {
    "Rollout": ("argoproj.io/v1alpha1", "rollouts", (".spec.replicas", ".status.selector")),
    "KafkaNodePool": ("kafka.strimzi.io/v1", "kafkanodepools", (".spec.replicas", ".status.labelSelector")),
    "StrimziPodSet": ("core.strimzi.io/v1", "strimzipodsets", None),
    "Cluster": ("postgresql.cnpg.io/v1", "clusters", (".spec.instances", ".status.selector")),
    "Prometheus": ("monitoring.coreos.com/v1", "prometheuses", None),
    "ScaledObject": ("keda.sh/v1alpha1", "scaledobjects", None),
}
SMALL = {"cpu": "100m", "memory": "300Mi"}


def full_kind(kind):
    return f"{kind}.{_KINDS[kind][0].partition('/')[0]}"


def install(lab, kinds=tuple(_KINDS)):
    """Returns the names of the CRDs."""
    names = [lab.api.apply(_definition(kind))["metadata"]["name"] for kind in kinds]
    for api_version, plural, _ in map(_KINDS.get, kinds):
        wait_for(partial(lab.api.request, "GET", f"/apis/{api_version}/{plural}"), f"{plural} to be served")
    return names


def _definition(kind):
    api_version, plural, scale = _KINDS[kind]
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    if scale:
        paths = {"specReplicasPath": scale[0], "labelSelectorPath": scale[1]}
        served["subresources"] = {"scale": {**paths, "statusReplicasPath": ".status.replicas"}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [served]},
    }


def reference(owner):
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}


def owned(body, owner, controller=True):
    entry = {**reference(owner), "uid": owner["metadata"]["uid"], "controller": controller}
    body["metadata"]["ownerReferences"] = [entry]
    return body


def custom(scene, kind, name, **fields):
    metadata = {"name": name, "namespace": scene.namespace}
    return {"apiVersion": _KINDS[kind][0], "kind": kind, "metadata": metadata, **fields}


def pod(scene, name, labels, owner=None, **spec):
    body = objects.pod(name, scene.namespace, [main(SMALL)], labels, **spec)
    return owned(body, owner) if owner else body


def rollout(scene, name="canary"):
    replica_set = objects.workload(
        "ReplicaSet", name, scene.namespace, [main(SMALL, ports=[{"containerPort": 80}])]
    )
    made = scene.api.create(
        custom(scene, "Rollout", name, spec=replica_set["spec"], status={"selector": f"app={name}"})
    )
    scene.api.create(owned(replica_set, made))
    return made


def kafka_pool(scene, name="brokers"):
    status = {"labelSelector": f"strimzi.io/pool-name={name}"}
    pool = scene.api.create(custom(scene, "KafkaNodePool", name, spec={"replicas": 3}, status=status))
    pod_set = scene.api.create(owned(custom(scene, "StrimziPodSet", f"kafka-{name}"), pool, controller=False))
    for number in range(3):
        labels = {"app": name, "strimzi.io/pool-name": name}
        scene.api.create(pod(scene, f"kafka-{name}-{number}", labels, pod_set))
    return pool


def postgres(scene, name="db"):
    status = {"selector": f"cnpg.io/cluster={name}"}
    cluster = scene.api.create(custom(scene, "Cluster", name, spec={"instances": 2}, status=status))
    for number in (1, 2):
        scene.api.create(pod(scene, f"{name}-{number}", {"app": name, "cnpg.io/cluster": name}, cluster))
    return cluster


def prometheus(scene, name="metrics"):
    made = scene.api.create(custom(scene, "Prometheus", name))
    scene.api.create(owned(objects.workload("StatefulSet", name, scene.namespace, [main(SMALL)], 1), made))
    return made
