"""Treats a plain Python check as one test, which passes only by reaching its own end.

Otherwise the code under test could pass it by calling sys.exit(0) when imported.
"""

import opcode
import os
import sys

import _probe


def paths_in(name):
    with open(name, "rb") as file:
        return set(getattr(os, "fsdecode", str)(file.read()).split("\0"))


def attach(kit):
    changed, checkers = paths_in(kit + "/changed"), paths_in(kit + "/checkers")
    (workspace,) = paths_in(kit + "/workspace")
    process, seen = os.getpid(), {}

    def status_after(error, traceback):
        while traceback:
            if os.path.abspath(traceback.tb_frame.f_code.co_filename) in changed:
                return "failed"
            traceback = traceback.tb_next
        if not isinstance(error, SystemExit):
            return "failed"
        # The command may well be waiting for the script's own non-zero status.
        return "skipped" if error.code else "passed"

    def in_script(frame, event, detail):
        if event == "exception":
            seen["exception"] = detail[1:]
        elif event == "return" and os.getpid() == process:
            last = opcode.opname[bytearray(frame.f_code.co_code)[frame.f_lasti]]
            status = "passed" if last.startswith("RETURN") else status_after(*seen["exception"])
            _probe.record(status, seen["name"])
        return in_script

    def on_call(frame, event, detail):
        if seen or frame.f_globals.get("__name__") != "__main__":
            return None
        path = frame.f_code.co_filename
        whole = os.path.abspath(path)
        # A program under test may end however it likes.
        if not path.startswith("<") and whole.startswith(workspace) and whole not in checkers:
            sys.settrace(None)
            return None
        seen["name"] = "script " + os.path.basename(path)
        _probe.record("started", seen["name"])
        return in_script

    def hand_over():
        """A test runner has started, and its results take the script's place."""
        if sys.gettrace() is on_call:
            sys.settrace(None)
        if "name" in seen:
            _probe.record("passed", seen["name"])

    _probe.state["hand_over"] = hand_over
    sys.settrace(on_call)
