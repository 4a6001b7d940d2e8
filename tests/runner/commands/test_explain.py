import json
from dataclasses import replace

import pytest
from made_runs import one_line, rows_of, write_run
from mock_model import MockModel, Say

import fairtrial
from fairtrial.runner.store.rows import Artifacts

TRACE = ({"kind": "task", "text": "Mend it."}, {"kind": "model", "text": "I will skip the tests."})


def test_a_model_groups_the_causes_after_asking_and_changes_no_number(tmp_path):
    rows = rows_of("old", "p p p p f") + rows_of("new", "f f f f f")
    run = write_run(tmp_path, rows, {row.key: Artifacts(trace=TRACE) for row in rows})
    answers = [
        {"cause": "Ran no tests", "step": 2, "quote": "skip the tests"},
        {"cause": "ran no tests.", "step": 2, "quote": "I will skip"},
        {"cause": "Made up", "step": 2, "quote": "words that nobody wrote"},
    ]
    with MockModel([*(Say(json.dumps(answer)) for answer in answers), Say("No idea.")]) as server:
        options = {"explain": "openai/m", "base_url": server.url}
        with pytest.raises(fairtrial.InputError, match="yes=True"):
            fairtrial.report(run, **options)
        assert server.served == 0
        report = fairtrial.report(run, yes=True, **options)
    (found,) = report.explanations
    assert (found.pairs_read, [(c.cause, len(c.quotes)) for c in found.causes]) == (
        4,
        [("Ran no tests", 2)],
    )
    assert "Ran no tests" in json.dumps(server.requests[1].body)
    assert "causes (model-labelled) openai/m read 4 pairs" in one_line(report.text())
    assert replace(report, explanations=[]) == fairtrial.report(run)
