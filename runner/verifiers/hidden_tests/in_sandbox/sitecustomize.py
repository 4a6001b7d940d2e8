"""Starts the probe, then the sitecustomize that this one hides."""

import os
import sys


def run_shadowed_sitecustomize():
    for folder in sys.path:
        path = os.path.join(folder, "sitecustomize.py")
        if folder != os.path.dirname(__file__) and os.path.exists(path):
            with open(path, "rb") as file:
                code = compile(file.read(), path, "exec")
            exec(code, {"__name__": __name__, "__file__": path})
            return


__import__("_probe_start")
run_shadowed_sitecustomize()
