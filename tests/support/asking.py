"""Short ways to ask for the tasks, sandboxes and preparers that some options name."""

from contextlib import closing
from dataclasses import replace

from fairtrial.images import bubblewrap
from fairtrial.runner.commands.request import Request
from fairtrial.runner.worker.prepare import Preparer


def load_cases(path):
    return Request.of(cases=path).suite


def load_suite(source):
    return Request.of(suite=source).suite


def open_backend(name, run_id=None, **options):
    setup = Request.of(**options).preparer_setup(name)
    labelled = replace(setup.backend_setup, run_id=run_id or setup.backend_setup.run_id)
    return setup.backend(labelled)


def preparing(backend, repeat=1, fresh=False, **options):
    setup = Request.of(**options).preparer_setup(backend)
    return closing(Preparer(setup, repeat=repeat, fresh=fresh))


def most_isolated_local():
    return "local" if bubblewrap.works() else "folder"
