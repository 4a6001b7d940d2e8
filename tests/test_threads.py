import subprocess
import sys

INTERRUPTED_ELSEWHERE = """
import signal, threading, time
from fairtrial.threads import in_order

def work(_):
    time.sleep(0.2)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(in_order(work, [1], jobs=1))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_ends_a_wait_whichever_thread_gets_the_signal():
    printed = subprocess.check_output([sys.executable, "-c", INTERRUPTED_ELSEWHERE], timeout=60)
    assert printed == b"interrupted\n"
