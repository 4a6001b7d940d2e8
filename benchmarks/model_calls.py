"""The runner's CPU for one model call with 50 messages, on each API. The server's is left out.

python benchmarks/model_calls.py
"""

import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fairtrial.runner.agents.built_in.tools import TOOLS
from fairtrial.runner.config.options import ModelOptions, SpendingOptions
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.connecting import connect
from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import model_spec
from fairtrial.runner.store.rows import SessionKey

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from mock_model import MockModel, Say

MESSAGES, ROUNDS, CALLS = 50, 5, 20
OUTPUT = "a line that a command printed\n" * 70
# The mock streams 8 characters an event.
REPLIES = {"20 events": "I will look. " * 8, "500 events": "I will look. " * 305}
MODELS = {
    "Responses": {"name": "openai/gpt-6.2-sol", "api": "responses"},
    "Chat Completions": {"name": "openai/deepseek-v4"},
    "Messages": {"name": "anthropic/claude-opus-5-6"},
    "Gemini": {"name": "google/gemini-4-argon"},
    "OpenRouter": {"name": "openrouter/anthropic/claude-opus-5.6"},
}


def answer(request):
    history = next(filter(None, map(request.body.get, ("messages", "input", "contents"))))
    long = "long" in str(history[-1])
    return Say(REPLIES["500 events" if long else "20 events"], [("shell", {"command": "ls"})])


def serve(addresses):
    with MockModel(answer, keep_requests=False) as server:
        addresses.put(server.url)
        server.closed.wait()


def milliseconds(table, last_output):
    spec = model_spec("m", ModelOptions(models={"m": table}))
    budget = Budget(SessionKey("t", "v", 1), RunAccount(SpendingOptions()), Clock(600))
    model, history = connect(spec, Meter(budget)), [Message("user", "Fix it.")]
    while len(history) < MESSAGES:
        reply = model.reply("Be careful.", history, TOOLS)
        history += [reply, Message("tool", OUTPUT, call_id=reply.calls[0].id)]
    history[-1] = replace(history[-1], text=last_output)
    rounds = []
    for _ in range(ROUNDS):
        started = time.process_time()
        for _ in range(CALLS):
            model.reply("Be careful.", history, TOOLS)
        rounds.append((time.process_time() - started) / CALLS * 1000)
    return statistics.median(rounds)


def main():
    addresses = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=[addresses], daemon=True).start()
    server = {"base_url": addresses.get()}
    print("| API |", " | ".join(REPLIES), "|")
    # Sessions run on threads of their own.
    with ThreadPoolExecutor(1) as session:
        for api, table in MODELS.items():
            cells = (session.submit(milliseconds, table | server, end) for end in (OUTPUT, "long"))
            print(f"| {api} |", " | ".join(f"{cell.result():.1f}" for cell in cells), "|")


if __name__ == "__main__":
    main()
