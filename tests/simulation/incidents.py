"""Incidents that take hours, played on the model alone. Run as a program, this file plays the one named."""

import sys

from simulation.apps import App
from simulation.clock import DAY, HOUR, MINUTE
from simulation.model.karpenter import Karpenter
from simulation.model.programs import MI, Program
from simulation.model.state import Size
from simulation.model.store import merged
from simulation.model.world import World
from simulation.seeds import install, run_virtually
from simulation.services import Services

NODE = Size(4000, 16384 * MI)
TEMPLATE = Size(1000, 1024 * MI, 1000, 1024 * MI)


async def shrink_and_fill_the_node(world, program):
    """Returns the two pods, after another workload has taken the room that they gave up."""
    app = App("web", program, TEMPLATE, replicas=2, scales_limits=True)
    install(world, [app])
    world.store.create(merged(app.vpa(), {"spec": {"updatePolicy": {"learningPeriod": "30m"}}}))
    await world.run(2 * HOUR)
    other = App("other", Program(cpu=20), Size(3600, 1024 * MI), replicas=1)
    world.cluster.programs[other.name] = other.program
    for obj in other.objects():
        world.store.create(obj)
    await world.run(10 * MINUTE)
    return world.cluster.workloads[app.key]


async def an_experiment_on_a_full_node_gets_a_new_node():
    world = World(NODE)
    world.nodes.add(NODE.cpu, NODE.memory).is_autoscaled = False
    async with Services(world).running():
        web = await shrink_and_fill_the_node(world, Program(cpu=20, start_cpu=1000))
        for pod in list(web.live):
            world.kubelet.exit(pod, "Error", 1)
        await world.run(HOUR)
        assert [(pod.is_ready, pod.applied.cpu_limit) for pod in web.live] == [(True, 1000)] * 2


async def an_experiment_that_gets_no_node_leaves_no_pod_pending():
    world, program = World(), Program(cpu=20)
    world.nodes.add(NODE.cpu, NODE.memory)
    async with Services(world).running():
        web = await shrink_and_fill_the_node(world, program)
        program.is_dependency_down = True
        world.kubelet.exit(web.live[0], "Error", 1)
        await world.run(HOUR)
        program.is_dependency_down = False
        await world.run(10 * MINUTE)
        assert [pod.is_ready for pod in web.live] == [True] * 2
        assert world.cluster.counts["evictions by the updater"] == 1


async def a_killed_pod_is_evicted_once_for_each_step_though_watches_lag():
    world, program = World(), Program(cpu=20)
    world.nodes.add(NODE.cpu, NODE.memory)
    app = App("web", program, Size(100, 256 * MI, 0, 256 * MI), replicas=1, mode="Recreate")
    install(world, [app])
    world.store.create(app.vpa())
    world.server.lag = 2
    evicted = []
    world.server.on_pod_write.append(lambda pod, *_: evicted.append(pod.size.memory_limit))
    async with Services(world).running():
        await world.run(HOUR)
        program.memory = program.start_memory = 1500 * MI
        await world.run(HOUR)
    assert len(evicted) > 1 and evicted == sorted(set(evicted)), evicted
    assert world.cluster.workloads[app.key].ready == 1


async def short_runs_under_a_pod_selector_are_learnt_in_a_day():
    world = World()
    world.nodes.add(NODE.cpu, NODE.memory)
    program = Program(cpu=50, peak_memory=200 * MI, run_seconds=600)
    schedule, never = {"schedule": "5 */6 * * *"}, {"restartPolicy": "Never"}
    app = App("task", program, Size(2000, 4096 * MI), kind="CronJob", spec=schedule, pod_spec=never)
    install(world, [app])
    selector = {"targetRef": None, "podSelector": {"matchLabels": {"app": "task"}}}
    world.store.create(merged(app.vpa(), {"spec": selector}))
    async with Services(world).running():
        await world.run(DAY + 10 * MINUTE - 6 * HOUR)
        assert [pod.applied.cpu for pod in world.cluster.workloads[app.key].live] == [2000]
        await world.run(12 * HOUR)
        assert [pod.applied.cpu for pod in world.cluster.workloads[app.key].live] == [63]


async def a_vpa_is_off_until_its_initial_delay_has_passed():
    world = World()
    world.nodes.add(NODE.cpu, NODE.memory)
    app = App("web", Program(cpu=500), Size(100, 1024 * MI), replicas=2)
    install(world, [app])
    older = {"metadata": {"name": "older"}, "spec": {"updatePolicy": {"updateMode": "Off"}}}
    for changes in (older, {"spec": {"updatePolicy": {"initialDelaySeconds": 2 * HOUR}}}):
        world.store.create(merged(app.vpa(), changes))
    web = world.cluster.workloads[app.key]

    def holds():
        conditions = world.store.get("verticalpodautoscalers", app.key)["status"]["conditions"]
        return {"InitialDelayActive", "Superseded"} & {each["type"] for each in conditions}

    async with Services(world).running():
        await world.run(HOUR)
        world.pods.delete(web.live[0], "deleted by hand")
        await world.run(55 * MINUTE)
        assert "InitialDelayActive" in holds() and [pod.applied.cpu for pod in web.live] == [100] * 2
        await world.run(15 * MINUTE)
        assert not holds() and all(pod.applied.cpu > 500 for pod in web.live)


async def an_agent_that_grew_first_gives_room_back():
    world = World()
    world.nodes.add(2000, 8192 * MI)
    agents = [App(name, Program(cpu=1300), Size(100, 256 * MI), kind="DaemonSet") for name in "abc"]
    install(world, agents)
    async with Services(world).running():
        for agent in agents:
            world.store.create(agent.vpa())
            await world.run(2 * HOUR)
    pods = [pod for agent in agents for pod in world.cluster.workloads[agent.key].live]
    assert min(pod.applied.cpu for pod in pods) > 200 and sum(pod.applied.cpu for pod in pods) < 1100
    assert not any(pod.restarts for pod in pods) and not world.cluster.counts["evictions by the updater"]


async def karpenter_drains_no_node_for_room_that_the_plan_keeps():
    world = World(NODE, Karpenter)
    guaranteed = App("web", Program(cpu=100), Size(1500, 1024 * MI, 1500, 1024 * MI), replicas=4)
    install(world, [guaranteed])
    world.store.create(merged(guaranteed.vpa(), {"spec": {"updatePolicy": {"learningPeriod": "30m"}}}))
    async with Services(world).running():
        await world.run(HOUR)
    assert len(world.cluster.nodes) == 2 and not world.cluster.counts["evictions by the autoscaler"]


async def karpenter_sees_the_room_beside_small_agents():
    """The last node has many cores and a large agent, which Karpenter charges to the other nodes too."""
    world = World(NODE, Karpenter)
    agent = App("agent", Program(cpu=300, follows_node_size=True), Size(100, 256 * MI), kind="DaemonSet")
    web = App("web", Program(), Size(1100, 1024 * MI), replicas=6)
    for _ in range(3):
        world.nodes.add(NODE.cpu, NODE.memory, *Karpenter.labels)
    world.autoscaler.no_drain_before = 2 * HOUR
    install(world, [agent, web])
    await world.run(MINUTE)
    world.nodes.add(32000, 1024 * MI).is_autoscaled = False  # It has no memory for `web`.
    spec = {"scope": "kubernetes.io/hostname", "updatePolicy": {"learningPeriod": "30m"}}
    world.store.create(merged(agent.vpa(), {"spec": spec}))
    async with Services(world).running():
        await world.run(4 * HOUR)
        assert len(world.cluster.nodes) == 4
        await world.run(4.5 * HOUR)
    assert len(world.cluster.nodes) == 3 and world.cluster.counts["evictions by the updater"] == 1


INCIDENTS = {
    each.__name__: each
    for each in (
        an_experiment_on_a_full_node_gets_a_new_node,
        an_experiment_that_gets_no_node_leaves_no_pod_pending,
        a_killed_pod_is_evicted_once_for_each_step_though_watches_lag,
        short_runs_under_a_pod_selector_are_learnt_in_a_day,
        an_agent_that_grew_first_gives_room_back,
        karpenter_drains_no_node_for_room_that_the_plan_keeps,
        karpenter_sees_the_room_beside_small_agents,
    )
}

if __name__ == "__main__":
    run_virtually(INCIDENTS[sys.argv[1]]())
