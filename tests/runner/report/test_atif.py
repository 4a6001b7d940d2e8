import io
import json
import sys

import atif
import pytest
from foreign_results import harbor_job, harbor_trial, save

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.report.trajectory import trajectory

if sys.version_info >= (3, 12):
    from atif.v1 import Trajectory
else:
    from atif import Trajectory


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atif")
    options = {"only": "off-by-one", "variants": "full", "trials": 1, "sandbox": "local"}
    fairtrial.run(model="sim", out=folder / "run", **options)
    job = harbor_job(folder / "job", [harbor_trial("a")], waiting=[harbor_trial("b")])
    call = {"function_name": "f", "arguments": {"x": float("nan")}}
    steps = [{"source": "agent", "tool_calls": [call, call], "metrics": {"prompt_tokens": 7}}]
    save(job / "trial__0/agent/trajectory.json", {"steps": steps})
    return folder / "run", job


def test_each_sessions_file_is_valid_and_whole(sources, tmp_path):
    fairtrial.export(*sources, to=tmp_path, format="atif")
    imported, missing, ours = (
        Trajectory.model_validate_json(path.read_text()) for path in sorted(tmp_path.iterdir())
    )
    results = fairtrial.load(sources[0])
    [row] = results.rows
    ran = [event["output"] for event in results.artifacts(row).trace if event["kind"] == "tool"]
    seen = [each.content for s in ours.steps if s.observation for each in s.observation.results]
    assert seen == ran != []
    assert sum(s.metrics.prompt_tokens for s in ours.steps if s.metrics) == row.prompt_tokens
    assert ours.final_metrics.total_completion_tokens == row.tokens - row.prompt_tokens
    assert imported.steps[0].metrics.prompt_tokens == 7
    assert missing.extra["fairtrial"]["outcome"] == "excluded"


def test_one_stream_holds_every_session(sources):
    fairtrial.export(*sources, to=(out := io.StringIO()), format="atif")
    kinds = [json.loads(line)["type"] for line in out.getvalue().splitlines()]
    assert (kinds[0], kinds.count("trajectory")) == ("meta", 3)
    # The release of `atif` that knows version 2 needs Python 3.12.
    if sys.version_info >= (3, 12):
        assert atif.validate(out.getvalue().encode()) == []


def test_a_result_finds_its_call_although_the_trace_renamed_it():
    calls = [{"name": "Bash", "arguments": {"command": command}} for command in ("ls", "pwd")]
    result = {"kind": "tool", "name": "shell", "arguments": {"command": "pwd"}, "output": "/app"}
    [step] = trajectory([{"kind": "model", "calls": calls}, result])
    assert [call.output for call in step.calls] == [None, "/app"]


def test_a_table_has_no_traces(tmp_path):
    table = save(tmp_path / "t.json", {"task": "t", "variant": "v", "trial": 1, "passed": 1})
    with pytest.raises(InputError, match="needs traces"):
        fairtrial.export(table, to=io.StringIO(), format="atif")
