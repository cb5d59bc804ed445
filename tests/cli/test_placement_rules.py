import asyncio
import json

from tests.unit import builders
from vpa_cli.nodes.placement_rules import PodRulesDecoder
from vpa_cli.snapshot import also_decode
from vpa_common.api.pod_decoding import decode_pod
from vpa_common.kube.cache import Cache
from vpa_common.kube.resources import PODS

DISPOSABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def pod(name, *volumes, annotations=None, **spec):
    token = {"name": f"kube-api-access-{name}", "projected": {}}
    metadata = {"name": name, "annotations": {"address": name} | (annotations or {})}
    return builders.pod_json(builders.container(), metadata=metadata, volumes=[token, *volumes], **spec)


def test_siblings_share_their_rules_unless_a_volume_or_an_annotation_sets_them_apart():
    decode, scratch = PodRulesDecoder({}), {"name": "scratch", "emptyDir": {}}
    one, other, disposable, claiming, static = (
        decode(json.dumps(each).encode())
        for each in (
            pod("one", scratch),
            pod("other", scratch),
            pod("disposable", scratch, annotations={DISPOSABLE: "logs,scratch"}),
            pod("claiming", {"name": "data", "persistentVolumeClaim": {"claimName": "data-0"}}),
            pod("static", annotations={"kubernetes.io/config.mirror": ""}),
        )
    )
    assert one is other
    assert (one.local_volume, disposable.local_volume) == ("scratch", "")
    assert claiming.claims == ("data-0",)
    assert static.is_static
    assert not one.is_static


def test_rules_come_from_the_same_list_for_the_pods_that_are_kept_and_can_be_read(capsys):
    items = [pod("kept"), pod("dropped"), pod("odd", schedulerName=1)]

    class Client:
        async def get(self, *_, **__):
            return json.dumps({"metadata": {}, "items": items}).encode()

    cache = Cache(Client(), PODS, decode_pod, keep=lambda each: each.name != "dropped")
    rules = also_decode(cache, PodRulesDecoder({}))
    asyncio.run(cache.list())
    assert [name for _, name in rules] == ["kept"]
    assert "default/odd can't be read" in capsys.readouterr().err
