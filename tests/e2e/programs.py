"""Run as a module, installs the test cluster's programs and prints the folder for its images."""

import asyncio
import shutil

import rattler

from vpa_lab.programs import CHANNEL, cache_folder, find_program

CACHE = cache_folder() / "e2e"
KUBELET_PACKAGE = "kubernetes-node=1.34"
KUBELET = CACHE / KUBELET_PACKAGE.replace("=", "-") / "bin/kubelet"


async def install_kubelet():
    scratch = CACHE / "download"
    shutil.rmtree(scratch, ignore_errors=True)
    client = rattler.Client.default_client(timeout=600)
    records = await rattler.solve(
        [CHANNEL],
        [KUBELET_PACKAGE],
        gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    prefix = scratch / "prefix"
    await rattler.install(records, prefix, cache_dir=scratch / "packages", client=client, show_progress=False)
    prefix.rename(KUBELET.parents[1])
    shutil.rmtree(scratch)


if __name__ == "__main__":
    for name in ("kube-apiserver", "kubectl", "helm"):
        find_program(name)
    if not KUBELET.exists():
        asyncio.run(install_kubelet())
    print(CACHE)
