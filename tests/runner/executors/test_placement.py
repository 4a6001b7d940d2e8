import random
import time

from fairtrial.runner.executors.ray.placement import Backlog, Load, in_service, node_to_prepare_on


def backlog_of(tasks):
    backlog = Backlog()
    for number, task in enumerate(tasks):
        backlog.add(task, (task, number))
    return backlog


def test_sessions_go_to_the_node_that_has_their_image():
    has_a, has_b = Load(2, tasks={"a"}), Load(2, tasks={"b"})
    dealt = list(backlog_of("bbbaaa").assign([has_a, has_b]))
    assert [(node is has_a, task) for node, (task, _) in dealt] == [
        *[(True, "a")] * 2,
        *[(False, "b")] * 2,
    ]


def test_an_idle_node_takes_over_the_longest_tail():
    busy, idle = Load(1, sessions=1, tasks={"a", "b"}), Load(2)
    assert [task for _, (task, _) in backlog_of("abbb").assign([busy, idle])] == ["b", "b"]
    assert idle.tasks == {"b"}


def test_every_session_is_dealt_once_and_no_slot_waits():
    generator = random.Random(1)
    for _ in range(200):
        nodes = [Load(generator.randint(0, 4)) for _ in range(3)] + [Load(1)]
        tasks = generator.choices("abcde", k=generator.randint(1, 40))
        for task in sorted(set(tasks)):
            node_to_prepare_on(nodes, task)
        backlog, seen = backlog_of(tasks), []
        while len(seen) < len(tasks):
            seen += [number for _, (_, number) in backlog.assign(nodes)]
            assert all(node.free >= 0 for node in nodes)
            assert len(seen) == len(tasks) or not any(node.free for node in nodes)
            generator.choice([node for node in nodes if node.sessions]).sessions -= 1
        assert sorted(seen) == list(range(len(tasks)))


def test_a_node_that_met_an_outage_rests_unless_all_did():
    broken, working = Load(2, failed_at=time.monotonic()), Load(2)
    assert in_service([broken, working]) == [working]
    working.failed_at = time.monotonic()
    assert in_service([broken, working]) == [broken, working]
