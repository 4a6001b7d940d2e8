import pytest
from agent_sessions import play
from mock_model import MockModel

from fairtrial.runner.models import meter
from fairtrial.runner.models.providers import PROVIDERS


@pytest.fixture(autouse=True)
def dummy_credentials(monkeypatch):
    """With these, no cloud SDK looks for real ones."""
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0)
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variables[0], "dummy")
        monkeypatch.delenv(provider.url_variable, raising=False)
    # boto3 sends a bearer token only over TLS.
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def talk():
    """Runs the built-in agent, without a sandbox, on a model that has a table of its own."""

    def run(name, script, variant="baseline", **table):
        with MockModel(script) as server:
            models = {"m": {"name": name, "base_url": server.url} | table}
            played = play(variant, None, model="m", models=models)
        played.requests, played.refused = server.requests, server.refused
        return played

    return run
