"""Prints the chart's values for `make bench`. JSON keeps each argument whole, whatever it holds."""

import json
import os
import sys

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY")

if __name__ == "__main__":
    image, model, *arguments = sys.argv[1:]
    keys = {name: os.environ[name] for name in _KEYS if name in os.environ and model != "sim"}
    values = {
        "image": image,
        "apiKeys": keys,
        "run": {"arguments": arguments, "waitForInput": True},
        "volume": {"size": "1Gi", "keep": False},
        "sandboxes": {"cpu_request": "20m", "memory_request": "128Mi"},
    }
    print(json.dumps(values))
