"""Writes a case's state where the agent's tool keeps it, or reads it back."""

import json
import sys
from pathlib import Path

STORE = Path("agenda.json")

if sys.argv[1] == "seed":
    STORE.write_text(json.dumps(json.load(sys.stdin), indent=2))
else:
    print(STORE.read_text())
