import json
from pathlib import Path

import pytest
from agent_sessions import play_script

from fairtrial.runner.models import meter

CLIENT = Path(__file__).parents[2] / "support" / "outside_client.py"


@pytest.fixture
def sandbox(sandbox_with, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0)
    return sandbox_with({"a.txt": "old\n", "client.py": CLIENT.read_text()})


@pytest.fixture
def send(sandbox):
    """Runs an outside agent that sends these requests, and keeps each answer that it got."""

    def run(requests, script, *, variant="agent:a", then="true", env=None, table=None, **options):
        env = {"REQUESTS": json.dumps(requests), **(env or {})}
        agents = {"a": {"command": f"python3 -S client.py; {then}", "env": env, **(table or {})}}
        played = play_script(variant, sandbox, script, agents=agents, **options)
        lines = played.events("output")[0]["text"].splitlines()
        played.answers = [json.loads(line) for line in lines if line.startswith("[")]
        return played

    return run
