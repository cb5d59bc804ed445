"""A real kubelet with its own containerd, bridge and cgroups."""

import json
import subprocess
from pathlib import Path

from tests.e2e.programs import CACHE, KUBELET

SANDBOX = Path(__file__).with_name("sandbox.sh")

CONTAINERD_CONFIG = """\
version = 2
root = "{folder}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[grpc]
address = "{folder}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/e2e/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
"""

# The kubelet waits for the images, or it would try to pull them.
NODE_SCRIPT = """\
folder=$1; shift
containerd --config "$folder/containerd.toml" &
until [ -e "$folder/loaded" ]; do sleep 0.1; done
exec "$@"
"""


class Node:
    def __init__(self, group, kubeconfig, name, number):
        self.name = name
        self._folder = folder = group.directory / name
        address = f"10.200.0.{number}"
        (folder / "cni").mkdir(parents=True)
        (folder / "cni/pods.conflist").write_text(json.dumps(pod_network(number)))
        (folder / "containerd.toml").write_text(CONTAINERD_CONFIG.format(folder=folder))
        (folder / "kubelet.json").write_text(json.dumps(kubelet_config(folder, address)))
        kubelet = [
            KUBELET,
            f"--config={folder}/kubelet.json",
            f"--kubeconfig={kubeconfig}",
            f"--node-ip={address}",
            f"--root-dir={folder}/kubelet",
            f"--cert-dir={folder}/certificates",
        ]
        self.process = group.spawn(
            name, [SANDBOX, "node", name, "sh", "-c", NODE_SCRIPT, "-", folder, *kubelet]
        )

    def load_images(self):
        socket = self._folder / "containerd.sock"
        self.process.wait_until(socket.exists, f"containerd on {self.name}", 60)
        for archive in sorted(CACHE.glob("images/*.tar")):
            command = ["ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", archive]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        (self._folder / "loaded").touch()


def pod_network(number):
    # No default route: a pod can reach the API server, the nodes and other pods, and nothing else.
    routes = [{"dst": each} for each in ("10.96.0.1/32", "10.244.0.0/16", "10.200.0.0/24")]
    bridge = {
        "type": "bridge",
        "bridge": f"pods{number}",
        "isGateway": True,
        "ipMasq": False,
        "ipam": {"type": "host-local", "subnet": f"10.244.{number}.0/24", "routes": routes},
    }
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}


def kubelet_config(folder, address):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": address,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "containerRuntimeEndpoint": f"unix://{folder}/containerd.sock",
        "evictionHard": {"memory.available": "100Mi"},
        "failSwapOn": False,
        "featureGates": {"KubeletInUserNamespace": True},
        "healthzPort": 0,
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": f"{folder}/volume-plugins",
    }
