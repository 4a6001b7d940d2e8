"""Loaded by every Python that a test command starts. Waits for a test runner to be imported."""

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
        if name not in PROBES:
            return None
        from importlib.util import find_spec

        attach, spec = __import__(PROBES.pop(name)).attach, find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_attach(module):
                execute(module)
                attach(module)

            spec.loader.exec_module = execute_and_attach
        return spec


class AfterImportInPython2:
    def find_module(self, name, path=None):
        return self if name in PROBES else None

    def load_module(self, name):
        attach = __import__(PROBES.pop(name)).attach
        __import__(name)
        attach(sys.modules[name])
        return sys.modules[name]


if "FAIRTRIAL_REPORT" in os.environ:
    __import__("_probe")
    sys.meta_path.insert(0, AfterImport() if sys.version_info[0] > 2 else AfterImportInPython2())
    if "FAIRTRIAL_WATCH" in os.environ:
        __import__("_probe_script").attach(os.environ.pop("FAIRTRIAL_WATCH"))
