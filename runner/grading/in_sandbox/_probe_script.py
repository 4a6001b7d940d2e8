"""Treats a plain Python check as one test, which passes only by reaching its own end.

Otherwise the code under test could pass it by calling sys.exit(0) when imported.
"""

import opcode
import os
import sys

import _probe


def attach(changed_list):
    with open(changed_list, "rb") as file:
        changed = set(getattr(os, "fsdecode", str)(file.read()).split("\0"))
    process, seen = os.getpid(), {}

    def is_changed(frame):
        return os.path.abspath(frame.f_code.co_filename) in changed

    def exited_by_itself():
        _, error, traceback = seen["exception"]
        while traceback:
            if is_changed(traceback.tb_frame):
                return False
            traceback = traceback.tb_next
        return isinstance(error, SystemExit) and not error.code

    def in_script(frame, event, detail):
        if event == "exception":
            seen["exception"] = detail
        elif event == "return" and os.getpid() == process:
            returned = opcode.opname[bytearray(frame.f_code.co_code)[frame.f_lasti]][:6] == "RETURN"
            _probe.record("passed" if returned or exited_by_itself() else "failed", seen["name"])
        return in_script

    def on_call(frame, event, detail):
        if seen or frame.f_globals.get("__name__") != "__main__":
            return None
        path = frame.f_code.co_filename
        seen["name"] = "script " + (path if path.startswith("<") else os.path.basename(path))
        # A program under test, or a module run by -m, may end however it likes.
        if is_changed(frame) or frame.f_back is not None:
            sys.settrace(None)
            return None
        _probe.record("started", seen["name"])
        return in_script

    _probe.state["tracer"] = on_call
    sys.settrace(on_call)
