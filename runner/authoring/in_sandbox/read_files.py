"""Prints the default world: the workspace's files, but for unchanged ones that all cases share."""

import json
import os
import sys

shared = json.load(sys.stdin)
world = {path: None for path in shared if not os.path.isfile(path)}
for folder, subfolders, names in os.walk("."):
    subfolders[:] = [name for name in subfolders if name not in (".git", "__pycache__")]
    for name in names:
        path = os.path.relpath(os.path.join(folder, name))
        if os.path.isfile(path):
            with open(path, "rb") as file:
                text = file.read().decode("utf-8", "replace")
            if shared.get(path) != text:
                world[path] = text
print(json.dumps(world, sort_keys=True))
