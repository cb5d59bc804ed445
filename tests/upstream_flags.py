"""Every flag of upstream 1.7.1, with its default where that can be used in a test."""

# ruff: noqa: SIM905

SHARED = """
    --kube-api-qps=50 --kube-api-burst=100 --vpa-object-namespace= --ignored-vpa-object-namespaces=
    --profiling=false --feature-gates=InPlaceOrRecreate=true,AllBeta=true --v=4 --vmodule=a=1
    --stderrthreshold=info --alsologtostderrthreshold=2 --log_dir= --log-file= --log-file-max-size=1800
    --log-backtrace-at=a.go:1 --logtostderr=true --legacy-stderr-threshold-behavior --alsologtostderr=false
    --add-dir-header --one-output --skip-headers --skip-log-headers
""".split()

ELECTION = """
    --leader-elect --leader-elect-lease-duration=15s --leader-elect-renew-deadline=10s
    --leader-elect-retry-period=2s --leader-elect-resource-lock=leases
    --leader-elect-resource-name=every-flag --leader-elect-resource-namespace=kube-system
""".split()

RECOMMENDER = """
    --recommender-name=default --recommender-interval=1m0s --storage= --checkpoints-gc-interval=10m
    --checkpoints-timeout=1m --update-worker-count=10 --min-checkpoints=10 --memory-saver=false
    --recommendation-margin-fraction=0.15 --pod-recommendation-min-cpu-millicores=25
    --pod-recommendation-min-memory-mb=250 --target-cpu-percentile=0.9 --target-memory-percentile=0.9
    --recommendation-lower-bound-cpu-percentile=0.5 --recommendation-lower-bound-memory-percentile=0.5
    --recommendation-upper-bound-cpu-percentile=0.95 --recommendation-upper-bound-memory-percentile=0.95
    --confidence-interval-cpu=24h --confidence-interval-memory=24h --cpu-histogram-decay-half-life=24h0m0s
    --memory-histogram-decay-half-life=24h --memory-aggregation-interval=24h
    --memory-aggregation-interval-count=8 --oom-bump-up-ratio=1.2 --oom-min-bump-up-bytes=1.048576e+08
    --round-cpu-millicores=1 --round-memory-bytes=1 --humanize-memory --cpu-integer-post-processor-enabled
    --container-recommendation-max-allowed-cpu=4 --container-recommendation-max-allowed-memory=8Gi
    --prometheus-address=http://127.0.0.1:1 --prometheus-insecure --prometheus-query-timeout=5m
    --prometheus-cadvisor-job-name=kubernetes-cadvisor --history-length=8d --history-resolution=1h
    --history-cpu-metric=container_cpu_usage_seconds_total
    --history-memory-metric=container_memory_working_set_bytes --container-namespace-label=namespace
    --container-pod-name-label=pod_name --container-name-label=name
    --metric-for-pod-labels=up{job="kubernetes-pods"} --pod-namespace-label=kubernetes_namespace
    --pod-name-label=kubernetes_pod_name --pod-label-prefix=pod_label_ --username= --password=
    --prometheus-bearer-token= --prometheus-bearer-token-file= --use-external-metrics=false
    --external-metrics-cpu-metric= --external-metrics-memory-metric=
""".split()

UPDATER = """
    --updater-interval=1m --min-replicas=2 --eviction-tolerance=0.5 --eviction-rate-limit -1
    --eviction-rate-burst=1 --pod-update-threshold=0.1
    --in-recommendation-bounds-eviction-lifetime-threshold=12h --evict-after-oom-threshold=10m
    --use-admission-controller-status --in-place-skip-disruption-budget=false
    --admission-controller-status-lease-name=vpa-admission-controller
    --admission-controller-status-lease-namespace= --admission-controller-status-lease-timeout=1m
""".split()

# The lab itself passes --kubeconfig, --address, --port, the three certificate files and the three URL flags.
WEBHOOK = """
    --reload-cert --min-tls-version=tls1_2 --tls-ciphers=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256:UNKNOWN
    --register-webhook=true --webhook-service=vpa-webhook --webhook-timeout-seconds=30
    --webhook-failure-policy-fail=false --webhook-labels=team:platform --max-allowed-cpu-boost=4
    --status-lease-name=vpa-admission-controller --status-lease-namespace=
    --status-lease-update-interval=10s
""".split()

BY_SERVICE = {
    "recommender": SHARED + ELECTION + RECOMMENDER,
    "updater": SHARED + ELECTION + UPDATER + ["--leader-elect-resource-name=every-flag-updater"],
    "admission": SHARED + WEBHOOK,
}
