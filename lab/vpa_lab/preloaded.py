"""Imported only by the process that services are forked from: see `forking`."""

import gc
import importlib

# None of the services' modules: they register their metrics on import, and each must show only its own.
for library in (
    "aiohttp.web",
    "cryptography.x509",
    "fastapi",
    "kubernetes.aio.config",
    "msgspec",
    "numpy",
    "prometheus_api_client",
    "prometheus_client",
    "uvicorn",
    "uvloop",
    "vpa_common.aggregation.strategies",
    "vpa_common.api.pod_decoding",
    "vpa_common.kube.cluster",
    "vpa_common.kube.kubeconfig",
    "vpa_common.runtime.service",
    "vpa_common.sizing.plan",
    "vpa_common.sizing.sizer",
):
    importlib.import_module(library)

# Or each service's first garbage collection would visit, and so copy, all of this.
gc.freeze()
