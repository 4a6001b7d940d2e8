"""Stands in for a library that was taken out of this sandbox, since it is the project under test.

Any name can be imported from it, so that a tool which bundles it still starts.
"""

import json
import sys
import types
from importlib.machinery import ModuleSpec


class _Inert(Warning):
    def __init__(self, *arguments, **options):
        pass

    def __getattr__(self, name):
        return _anything(name)

    def __call__(self, *arguments, **options):
        return self

    def __enter__(self):
        return self

    def __setitem__(self, key, value):
        pass

    def __exit__(self, *exception):
        pass

    def request(self, *arguments, **options):
        raise OSError("this tool cannot download here: its HTTP library is the project under test")

    get = head = post = request


def _anything(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (_Inert,), {}) if name[0].isupper() else _Inert()


class _Module(types.ModuleType):
    __version__ = "0"
    # conda takes this from `requests.compat`.
    json = json

    def __getattr__(self, name):
        return _anything(name)


class _Finder:
    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self, is_package=True) if name.startswith(__name__ + ".") else None

    def create_module(self, spec):
        return _Module(spec.name)

    def exec_module(self, module):
        pass


__path__ = []
sys.meta_path.insert(0, _Finder())
sys.modules[__name__].__class__ = _Module
