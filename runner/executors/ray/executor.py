"""Jobs on a Ray cluster: one actor on each node that has CPUs, as nodes come and go."""

import logging
import math
import pickle
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import cloudpickle

import fairtrial
from fairtrial.errors import FairtrialError, InfrastructureError, InputError
from fairtrial.runner.cluster.connection import LOCAL, connected
from fairtrial.runner.executors import capacity
from fairtrial.runner.executors.protocol import ExecutorSetup, NodeLost
from fairtrial.runner.executors.ray.actor import CallEnded, Charge, Done, NodeActor
from fairtrial.runner.executors.ray.lease import CpuRequest
from fairtrial.runner.executors.ray.placement import Backlog, Load, in_service, node_to_prepare_on
from fairtrial.runner.models.budget import CallRequest
from fairtrial.runner.models.replay import PaidReply
from fairtrial.runner.session import Work
from fairtrial.runner.worker.jobs import Job, JobResult, PrepareJob
from fairtrial.text import last_line
from fairtrial.threads import in_background

# How long a run waits while the cluster has no node for it.
NO_NODE_SECONDS = 900.0
_SURVEY_SECONDS = 1.0
_RETRY_NODE_SECONDS = 60.0
_CLOSE_SECONDS = 60.0
_MAX_LOOKAHEAD = 4096
_log = logging.getLogger("fairtrial")


@dataclass(frozen=True)
class _Submitted:
    job: Job
    future: Future[JobResult]


@dataclass(eq=False)
class _Node(Load):
    name: str = ""
    cpus: float = 0
    memory: float = 0
    actor: Any = None
    submitted: dict[int, _Submitted] = field(default_factory=dict)


class RayExecutor:
    def __init__(self, setup: ExecutorSetup, address: str) -> None:
        self._setup, self._account = setup, setup.account
        self._pickled = cloudpickle.dumps((setup.assignment, setup.limited))
        self._local = address == LOCAL
        self._nodes: list[_Node] = []
        # By Ray's id, the thread that serves each node, and when to try again those that failed.
        self._served: dict[str, Future[None]] = {}
        self._failed_starts: dict[str, tuple[float, FairtrialError]] = {}
        self._backlog, self._to_prepare = Backlog[_Submitted](), deque[_Submitted]()
        self._numbers = count()
        self._facts: Mapping[str, str] = {}
        self._changed = threading.Condition()
        self._over = threading.Event()
        self._actors: list[Any] = []
        self._threads: list[Future[None]] = []
        self._last_node_seen, self._cpus = time.monotonic(), CpuRequest()
        self.session_slots = self.prepare_slots = 0
        with ExitStack() as stack:
            stack.enter_context(connected(address))
            stack.callback(self._end_actors)
            self._await_a_node()
            self._threads = [
                in_background(self._keep_assigning),
                in_background(self._keep_surveying),
            ]
            self._ending = stack.pop_all()

    def describe(self) -> Mapping[str, str]:
        return self._facts

    def submit(self, job: Job) -> Future[JobResult]:
        entry = _Submitted(job, Future())
        with self._changed:
            if isinstance(job, PrepareJob):
                self._to_prepare.append(entry)
            else:
                self._backlog.add(job.problem.task.id, entry)
            self._changed.notify_all()
        return entry.future

    def expect(self, sessions: int) -> None:
        """Raises InfrastructureError once the cluster is beyond use."""
        for thread in self._threads:
            if thread.done():
                raise InfrastructureError(f"the Ray cluster was lost: {thread.exception()}")
        wanted = min(sessions, self._setup.jobs or sessions)
        self._request_cpus(math.ceil(wanted / capacity.sessions_per_cpu(self._setup)))

    def close(self) -> None:
        self._ending.close()

    def _request_cpus(self, cpus: int) -> None:
        # The request is sent as a list with an entry for each CPU.
        if not self._local:
            self._cpus.ask(min(cpus, _MAX_LOOKAHEAD))

    def _await_a_node(self) -> None:
        said = False
        while not self._nodes:
            self._survey()
            if self._failed_starts and all(each.done() for each in self._served.values()):
                raise next(iter(self._failed_starts.values()))[1]
            if not (self._served or said):
                _log.warning("Waiting for a Ray node that has CPUs.")
                said = True
            if said:
                self._request_cpus(1)
            with self._changed:
                self._changed.wait_for(lambda: self._nodes, _SURVEY_SECONDS)

    def _keep_surveying(self) -> None:
        while not self._over.is_set():
            self._survey()
            with self._changed:
                # Put nodes back in service once their back-off has ended.
                self._changed.notify_all()
            self._over.wait(_SURVEY_SECONDS)

    def _survey(self) -> None:
        import ray

        now = time.monotonic()
        alive = [each for each in ray.nodes() if each["Alive"] and each["Resources"].get("CPU")]
        if self._nodes:
            self._last_node_seen = now
        elif now - self._last_node_seen > NO_NODE_SECONDS or (self._local and not alive):
            raise InfrastructureError("no Ray node is left to run sessions on")
        for facts in alive:
            name = facts["NodeID"]
            idle = name not in self._served or self._served[name].done()
            if idle and not self._over.is_set() and now >= self._failed_starts.get(name, (0.0,))[0]:
                self._served[name] = in_background(partial(self._serve, facts))

    def _serve(self, facts: Mapping[str, Any]) -> None:
        """Starts a node's actor, and takes its messages until it ends."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        name = f"{facts['NodeManagerHostname']} ({facts['NodeID'][:8]})"
        resources = facts["Resources"]
        node = _Node(name=name, cpus=resources["CPU"], memory=resources.get("memory", math.inf))
        pinned = NodeAffinitySchedulingStrategy(facts["NodeID"], soft=False)
        # A sliver of a CPU marks the node as busy for the autoscaler. Ray retries no actor call.
        options = {"num_cpus": 0.01, "max_concurrency": 4, "scheduling_strategy": pinned}
        with self._changed:
            if self._over.is_set():
                return
            node.actor = ray.remote(NodeActor).options(**options).remote()
            self._actors.append(node.actor)
        try:
            self._start(node)
        except FairtrialError as error:
            never = isinstance(error, InputError)
            again = math.inf if never else time.monotonic() + _RETRY_NODE_SECONDS
            self._failed_starts[facts["NodeID"]] = (again, error)
            if len(self._served) > 1 and not self._over.is_set():
                _log.warning("%s. It is left out.", error)
            ray.kill(node.actor)
            return
        try:
            while self._take_messages(node):
                pass
        finally:
            self._lose(node)

    def _start(self, node: _Node) -> None:
        import ray

        try:
            if (version := ray.get(node.actor.version.remote())) != fairtrial.__version__:
                ours = fairtrial.__version__
                raise InputError(f"it has fairtrial {version}, and the driver has {ours}")
            if isinstance(facts := ray.get(node.actor.start.remote(self._pickled)), Exception):
                raise facts
        except ray.exceptions.RayError as error:
            cause = last_line(str(error))
            kind = InputError if "No module named" in str(error) else InfrastructureError
            raise kind(f"the Ray node {node.name}: no worker started: {cause}") from None
        except (InputError, InfrastructureError) as error:
            raise type(error)(f"the Ray node {node.name}: {error}") from None
        with self._changed:
            self._facts = self._facts or facts
            self._nodes.append(node)
            self._resize()

    def _take_messages(self, node: _Node) -> bool:
        """Returns whether there will be more."""
        import ray

        for message in pickle.loads(ray.get(node.actor.collect.remote())):
            match message:
                case Charge(session, usage):
                    self._account.charge(session, usage)
                case Work() | PaidReply():
                    self._setup.checkpoint(message)
                case CallRequest():
                    in_background(partial(self._give_turn, node, message))
                case CallEnded(request, status):
                    self._account.release(request, status)
                case Done(number, _) if number < 0:
                    return False
                case Done(number, outcome):
                    self._finish(node, number, outcome)
        return True

    def _give_turn(self, node: _Node, request: CallRequest) -> None:
        refusal = None
        try:
            self._account.admit(request)
        except FairtrialError as error:
            refusal = str(error)
        with self._changed:
            if node in self._nodes and not self._over.is_set():
                node.actor.answer.remote(request.id, refusal)
                return
        self._account.release(request, 0)

    def _finish(self, node: _Node, number: int, outcome: JobResult | Exception) -> None:
        with self._changed:
            entry = node.submitted.pop(number)
            if isinstance(entry.job, PrepareJob):
                node.preparing -= 1
            else:
                node.sessions -= 1
            outage = isinstance(outcome, InfrastructureError)
            node.failed_at = time.monotonic() if outage else -math.inf
            self._changed.notify_all()
        if isinstance(outcome, Exception):
            entry.future.set_exception(outcome)
        else:
            entry.future.set_result(outcome)

    def _lose(self, node: _Node) -> None:
        with self._changed:
            self._nodes.remove(node)
            self._resize()
        if not self._over.is_set():
            _log.warning("The Ray node %s was lost. Its sessions will run again.", node.name)
            for number in list(node.submitted):
                self._finish(node, number, NodeLost(f"the node {node.name} was lost"))

    def _resize(self) -> None:
        setup, nodes = self._setup, self._nodes
        cpus, shared_out = 0.0, 0
        all_cpus = sum(node.cpus for node in nodes)
        for node in nodes:
            cpus += node.cpus
            if setup.jobs:
                node.slots = round(setup.jobs * cpus / all_cpus) - shared_out
            else:
                node.slots = capacity.session_slots(setup, node.cpus, node.memory)
            shared_out += node.slots
        # With a task's worth of sessions waiting for each node, each can keep to its own tasks.
        lookahead = min(len(nodes) * setup.sessions_per_task, _MAX_LOOKAHEAD) * (len(nodes) > 1)
        self.session_slots = shared_out + lookahead
        self.prepare_slots = sum(capacity.prepare_slots(node.cpus, node.slots) for node in nodes)
        self._changed.notify_all()

    def _keep_assigning(self) -> None:
        while True:
            with self._changed:
                batches = self._changed.wait_for(lambda: self._over.is_set() or self._assign())
            if isinstance(batches, bool):
                return
            for node, jobs in batches.items():
                node.actor.begin.remote(cloudpickle.dumps(jobs))

    def _assign(self) -> dict[_Node, list[tuple[int, Job]]]:
        nodes = in_service(self._nodes)
        assigned = list(self._backlog.assign(nodes))
        while nodes and self._to_prepare:
            entry = self._to_prepare.popleft()
            assigned.append((node_to_prepare_on(nodes, entry.job.problem.task.id), entry))
        batches = defaultdict(list)
        for node, entry in assigned:
            number = next(self._numbers)
            node.submitted[number] = entry
            batches[node].append((number, entry.job))
        return batches

    def _end_actors(self) -> None:
        import ray

        with self._changed:
            self._over.set()
            self._changed.notify_all()
            closings = [node.actor.close.remote() for node in self._nodes]
        try:
            self._cpus.withdraw()
            errors = ray.get(closings, timeout=_CLOSE_SECONDS)
        except (ray.exceptions.RayError, OSError) as error:
            raise InfrastructureError(str(error).strip().partition("\n")[0]) from None
        finally:
            # The last charges are on their way. After that, no thread may be left inside Ray.
            with self._changed:
                self._changed.wait_for(lambda: not self._nodes, _SURVEY_SECONDS)
            for actor in self._actors:
                ray.kill(actor)
            wait([*self._served.values(), *self._threads], timeout=10 * _SURVEY_SECONDS)
        for failure in filter(None, errors):
            raise failure
