"""The image that tests run on: the task's, with what its grader installs and downloads.

The grader is run on the untouched task and after the reference solution, because a right answer
may install less than the reference does. Both runs go into one recording.
"""

import io
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.hashing import digest
from fairtrial.images.environment import Image, ImageDefaults
from fairtrial.images.layers import add_file
from fairtrial.images.ownership import make_temporary_folder, remove_folder
from fairtrial.runner.network.grant import Grant
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.network.recording import Recording
from fairtrial.runner.verifiers.harbor.machine import Fleet, Machine
from fairtrial.runner.verifiers.harbor.place import Place
from fairtrial.runner.verifiers.harbor.seal import Sorter
from fairtrial.runner.verifiers.harbor.separate import run_separately
from fairtrial.runner.verifiers.harbor.steps import StepResult, rehearse, totals
from fairtrial.runner.verifiers.harbor.testing import INSTALLED, Evidence, run_tests
from fairtrial.suites.formats.harbor.task import HarborTask, Step

# The agent's place among a task's places. A separate verifier's is under its step's name.
AGENT = ""
_IN_IMAGE, _NOTES = "/opt/fairtrial/grader", "notes.json"
_NOT_KEPT = ("/var/log/", "/var/cache/apt/", "/run/")


class GraderNotes(BaseModel):
    """What is learnt where images are built, for workers that have no engine to ask."""

    defaults: dict[str, ImageDefaults]
    # By step: the run of the reference solution, or of nothing if the task has none.
    evidence: dict[str, Evidence] = {}
    rewards: dict[str, float] = {}


@contextmanager
def recorded(task: HarborTask, places: Mapping[str, Place], fleet: Fleet) -> Iterator[Path]:
    """Yields the archive that images/scripts/grader.sh unpacks."""
    folder = make_temporary_folder()
    try:
        (folder / "grader").mkdir()
        with tarfile.open(folder / "workspace.tar", "w") as archive:
            recorder = _Recorder(task, places, fleet, Recording(folder / "grader"), archive)
            recorder.record()
            (folder / "grader" / _NOTES).write_text(recorder.notes.model_dump_json())
            archive.add(folder / "grader", "grader")
        yield folder / "workspace.tar"
    finally:
        remove_folder(folder)


class _Recorder:
    def __init__(
        self,
        task: HarborTask,
        places: Mapping[str, Place],
        fleet: Fleet,
        recording: Recording,
        archive: tarfile.TarFile,
    ) -> None:
        self._task, self._places, self._fleet = task, places, fleet
        self._recording, self._archive = recording, archive
        self.notes = GraderNotes(
            defaults={key: each.image.defaults for key, each in places.items()}
        )

    def record(self) -> None:
        for solved in (False, True) if self._task.has_solution else (False,):
            with self._fleet.booted(self._places[AGENT]) as machine:
                results = rehearse(machine, self._task, self._grade, solved=solved)
                said = machine.query("tail -c 20000 /logs/agent/oracle.txt || :").text
            require_sound(self._task, results, solved=solved, preamble=said)
        self._recording.save()

    def _grade(self, machine: Machine, step: Step) -> StepResult:
        grant = Grant.of(step.verifier.network, self._fleet.allowed.hosts)
        gateway, is_first = (
            Gateway(grant, recording=self._recording, records=True),
            not self.notes.rewards,
        )
        if step.separate:
            run = run_separately(machine, step, self._places[step.name], gateway)
        else:
            since = machine.files.now()
            run = run_tests(machine, step, gateway, installs="note" * is_first)
            if is_first and self._recording:
                self._keep_installed(machine, since)
        self.notes.evidence[step.name], self.notes.rewards[step.name] = run.evidence, run.reward
        return StepResult(
            rewards=run.rewards or {}, reason=run.problem, misses=run.misses, log=run.log
        )

    def _keep_installed(self, machine: Machine, since: int) -> None:
        """Only what the tests did to the system is kept, and none of what they did to the work."""
        state = machine.files.state(since, with_bytecode=True)
        with self._fleet.bare(machine.place) as untouched:
            sorter = Sorter(state, untouched.files.compared_with(state), machine.workdir, ())
        changed = (change.path for change in state.changes if change.kind in "-dl")
        kept = [
            path for path in changed if sorter.is_system(path) and not path.startswith(_NOT_KEPT)
        ]
        removed = "".join(f"{path}\0" for path in sorter.clean.gone if sorter.is_system(path))
        add_file(self._archive, "removed", removed.encode(errors="surrogateescape"))
        with machine.files.packed([*kept, INSTALLED]) as installed:
            entry = tarfile.TarInfo("installed.tar")
            entry.size = installed.seek(0, io.SEEK_END)
            installed.seek(0)
            self._archive.addfile(entry, installed)


def require_sound(
    task: HarborTask, results: list[StepResult], *, solved: bool, preamble: str = ""
) -> None:
    """Raises TaskError if the reference solution fails, or doing nothing passes."""
    score = totals(task, results)["reward"]
    if (score >= task.pass_mark) == solved:
        return
    log = "\n".join([preamble, *(each.log for each in results)]).encode()
    if not solved:
        raise TaskError("noop", f"doing nothing passes, with a reward of {score:g}", log)
    reason = next((each.reason for each in results if each.reason), f"its reward is {score:g}")
    if misses := [url for each in results for url in each.misses]:
        reason += f"; the grader could not fetch {misses[0]}"
    raise TaskError("reference", f"the reference solution fails: {reason}", log)


def stored_with(
    image: Image, place: Place, fleet: Fleet, cache: Path
) -> tuple[GraderNotes, Recording]:
    """Copies the notes and the recording out of the image, once for each cache."""
    folder = cache / "recordings" / digest(image.id)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            remove_folder(partial)
            partial.mkdir()
            with (
                fleet.bare(place, image) as machine,
                machine.files.packed([_IN_IMAGE], whole=True) as file,
            ):
                try:
                    with tarfile.open(fileobj=file) as archive:
                        for entry in filter(tarfile.TarInfo.isfile, archive):
                            with (partial / Path(entry.name).name).open("wb") as copy:
                                shutil.copyfileobj(archive.extractfile(entry) or io.BytesIO(), copy)
                except tarfile.TarError as error:
                    raise InfrastructureError(f"reading {image.ref}'s recording: {error}") from None
            partial.rename(folder)
    return GraderNotes.model_validate_json((folder / _NOTES).read_bytes()), Recording(folder)
