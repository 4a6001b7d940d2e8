"""Gives a patch its verdict, running as few tests as that takes."""

import dataclasses
import hashlib

from fairtrial.errors import TaskError
from fairtrial.runner.verifiers.evidence import Evidence
from fairtrial.runner.verifiers.hidden_tests.verdict import Verdict, judge, stands_alone
from fairtrial.runner.worker.bench import Bench, Station
from fairtrial.runner.worker.screen import Screen, may_drift
from fairtrial.threads import Once

EMPTY_PATCH = "the patch is empty"
REFERENCE_FAILS = "the reference fails too"


class Grader:
    def __init__(self, bench: Bench, screen: Screen) -> None:
        self._bench, self._screen = bench, screen
        self._verdicts = Once[Verdict](capacity=128)

    def screened(self, station: Station, evidence: Evidence) -> Verdict:
        """For a task that has passed the screen. Identical work is graded once."""
        key = station.problem.key
        # Only a task's own grader can read the closing message.
        checkers = (key.check or "", *key.hidden_files.values())
        reads_output = bool(key.grader_files) or any("FAIRTRIAL_KEY" in text for text in checkers)
        if not (evidence.patch or key.observe or reads_output or key.noop_passes):
            verdict = self._screen.verdict_on_nothing(station)
            return dataclasses.replace(verdict, reason=f"{EMPTY_PATCH}: {verdict.reason}")
        parts = (evidence.patch, evidence.start, evidence.end)
        work = [hashlib.sha256(part).digest() for part in parts]
        subject = (station.problem.content_hash, station.environment.image_id)
        expectation = self._screen.expectation(station)
        return self._verdicts.get(
            (*subject, *work, reads_output and evidence.output),
            lambda: judge(
                self._bench.test(station, dataclasses.replace(evidence, notes=())), key, expectation
            ),
        )

    def unscreened(self, station: Station, evidence: Evidence) -> Verdict:
        """Runs the reference only when the prediction's own run leaves a doubt."""
        if not evidence.patch:
            return Verdict(False, EMPTY_PATCH)
        key = station.problem.key
        run = self._bench.test(station, evidence)
        verdict = judge(run, key, None)
        if stands_alone(run, verdict):
            return verdict
        try:
            expectation = self._screen.expectation(station)
        except TaskError as error:
            if error.stage != "reference":
                raise
            return self._despite_bad_reference(station, evidence, verdict, error)
        if verdict.passed and not (expectation and expectation.by_lists):
            # An exit status proves something only if doing nothing gives another.
            self._screen.verdict_on_nothing(station)
        return judge(run, key, expectation)

    def _despite_bad_reference(
        self, station: Station, evidence: Evidence, verdict: Verdict, error: TaskError
    ) -> Verdict:
        if may_drift(station.recipe, station.environment):
            try:
                with self._screen.station(station.problem) as dated:
                    self._screen.keep_to(dated)
                    return self.screened(dated, evidence)
            except TaskError:
                pass
        # Excluding only the predictions that failed would bias the score upward.
        note = f"{REFERENCE_FAILS}: {error.reason.partition(': ')[2]}"
        reason = f"{verdict.reason or 'the pass cannot be confirmed'} ({REFERENCE_FAILS})"
        notes = (*verdict.notes, note)
        return dataclasses.replace(verdict, passed=False, reason=reason, notes=notes)
