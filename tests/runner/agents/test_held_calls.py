"""Time that fairtrial makes an outside agent wait is never held against that agent."""

import json
import time

import pytest
from agent_sessions import CountingAccount
from mock_model import Say

from fairtrial.errors import InfrastructureError

CHAT = "/v1/chat/completions"
HELLO = {"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}


class SlowAccount(CountingAccount):
    def admit(self, request):
        super().admit(request)
        time.sleep(7 if self.admitted == 2 else 0)


@pytest.mark.parametrize("stream", [False, True])
def test_a_held_call_outlasts_the_clients_patience_and_the_time_limit(send, stream):
    requests = [(CHAT, HELLO | {"stream": stream})] * 2
    played = send(requests, [Say("Hi")], account=SlowAccount(), env={"PATIENCE": 5}, timeout=6)
    status, text = played.answers[1]
    assert (played.ending.stop, status) == ("finished", 200)
    assert "[DONE]" in text if stream else json.loads(text)["choices"][0]["message"]["content"]


def test_a_client_that_gives_up_all_the_same_is_not_scored(send):
    with pytest.raises(InfrastructureError, match="no answer"):
        options = {"account": SlowAccount(), "env": {"PATIENCE": 1.5}, "then": "sleep 7"}
        send([(CHAT, HELLO)] * 2, [Say("Hi")], **options)


def test_the_time_limit_still_ends_an_agent_that_has_a_model(send, sandbox):
    played = send([(CHAT, HELLO)], [Say("Hi")], then="echo new >a.txt; sleep 600", timeout=4)
    assert (played.ending.stop, sandbox.read("a.txt")) == ("time", b"new\n")
