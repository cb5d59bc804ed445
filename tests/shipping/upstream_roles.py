"""What upstream VPA 1.7.1 grants, and so all that a swapped image can rely on."""

from tests.shipping.installing import ACCOUNTS

READ = "get list watch"

_ALL = [
    ("autoscaling.k8s.io", "verticalpodautoscalers", READ),
    ("", "pods nodes limitranges replicationcontrollers", READ),
    ("apps", "daemonsets deployments replicasets statefulsets", READ),
    ("batch", "jobs cronjobs", READ),
    ("*", "*/scale", "get watch"),
]
_EVENTS = ("", "events", f"{READ} create patch update")
_NEW_LEASE = ("coordination.k8s.io", "leases", "create")
_GRANTS = {
    "recommender": [
        ("metrics.k8s.io", "pods namespaces", "get list"),
        ("autoscaling.k8s.io", "verticalpodautoscalers/status", "get patch"),
        ("autoscaling.k8s.io", "verticalpodautoscalercheckpoints", f"{READ} create patch delete"),
        ("coordination.k8s.io", "leases", "get watch update", "vpa-recommender-lease"),
        _NEW_LEASE,
        _EVENTS,
    ],
    "updater": [
        ("", "pods/eviction", "create"),
        ("", "pods pods/resize", "patch"),
        ("coordination.k8s.io", "leases", READ),
        ("coordination.k8s.io", "leases", "update", "vpa-updater"),
        _NEW_LEASE,
        _EVENTS,
    ],
    "admission": [
        ("", "configmaps", READ),
        ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "create delete get list patch"),
        ("coordination.k8s.io", "leases", f"{READ} create update"),
    ],
}


def upstream_roles():
    objects = []
    for service, account in ACCOUNTS.items():
        name = f"upstream-{service}"
        rules = [
            {"apiGroups": [group], "resources": kinds.split(), "verbs": verbs.split(), "resourceNames": names}
            for group, kinds, verbs, *names in _ALL + _GRANTS[service]
        ]
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "kube-system"}],
        }
        objects.append({"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
        objects.append({"kind": "ClusterRoleBinding", "metadata": {"name": name}, **binding})
    return objects
