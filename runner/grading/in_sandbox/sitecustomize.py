"""Loaded by every Python that a test command starts. Waits for a test runner to be imported."""

import importlib.machinery
import importlib.util
import os
import sys

PROBES = {
    "_pytest.config": "_probe_pytest",
    "unittest.runner": "_probe_unittest",
    "sympy.testing.runtests": "_probe_sympy",
    "sympy.utilities.runtests": "_probe_sympy",
}


class AfterImport:
    def find_spec(self, name, path=None, target=None):
        probe = PROBES.pop(name, None)
        spec = importlib.util.find_spec(name) if probe else None
        if spec and spec.loader:
            execute, attach = spec.loader.exec_module, __import__(probe).attach

            def execute_and_attach(module):
                execute(module)
                attach(module)

            spec.loader.exec_module = execute_and_attach
        return spec


def run_shadowed_sitecustomize():
    elsewhere = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "FAIRTRIAL_REPORT" in os.environ:
    __import__("_probe")
    sys.meta_path.insert(0, AfterImport())
    if "FAIRTRIAL_CHANGED" in os.environ:
        __import__("_probe_script").attach(os.environ.pop("FAIRTRIAL_CHANGED"))
run_shadowed_sitecustomize()
