"""The cluster that KUBECONFIG names.

FAIRTRIAL_TEST_LOAD is the command that puts an image of the Docker engine on its nodes, such as
`kind load docker-image`. A cluster that shares the engine's images needs none.
"""

import json
import os
import secrets
import shlex
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest


def kubectl(*arguments, stdin=None):
    if not os.environ.get("KUBECONFIG"):
        pytest.fail("set KUBECONFIG to a cluster that the tests may use")
    done = subprocess.run(
        ["kubectl", *arguments], input=stdin, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def pods_in(namespace, selector="fairtrial.run"):
    return json.loads(kubectl("get", "pods", "-n", namespace, "-l", selector, "-o", "json"))[
        "items"
    ]


@cache
def load(image):
    if command := os.environ.get("FAIRTRIAL_TEST_LOAD"):
        subprocess.run([*shlex.split(command), image], check=True)
    return image


@contextmanager
def new_namespace():
    name = f"fairtrial-test-{secrets.token_hex(3)}"
    kubectl("create", "namespace", name)
    try:
        yield name
    finally:
        kubectl("delete", "namespace", name, "--wait=false")
