import subprocess
import sys

# The driver's handle is dropped without a word, as when it is killed.
PROGRAM = """
import json
import time
from ray.experimental.internal_kv import _internal_kv_get
from fairtrial.runner.cluster.connection import LOCAL, connected
from fairtrial.runner.executors.ray import lease

def asked():
    return len(json.loads(_internal_kv_get(b"autoscaler_resource_request") or "[]"))

lease.LEASE_SECONDS = 8
with connected(LOCAL):
    import ray
    request = lease.CpuRequest()
    while not asked():
        request.ask(7)
        time.sleep(0.1)
    print(asked())
    del request
    while asked():
        time.sleep(0.1)
    print(asked())
"""


def test_a_request_for_cpus_lapses_unless_it_is_renewed():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert [line for line in printed.splitlines() if line.isdigit()] == ["7", "0"]
