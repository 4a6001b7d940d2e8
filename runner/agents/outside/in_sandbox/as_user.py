"""Runs its arguments as a user other than root, who is given the workspace and a home."""

import os
import subprocess
import sys

USER = 1000

os.makedirs(os.environ["HOME"], exist_ok=True)
if os.getuid() == 0:
    if os.stat(os.environ["HOME"]).st_uid != USER:
        owner = "{0}:{0}".format(USER)
        subprocess.check_call(["chown", "-R", owner, ".", os.environ["HOME"]])
    if "FAIRTRIAL_OUTPUT_FILE" in os.environ:
        os.chown(os.environ["FAIRTRIAL_OUTPUT_FILE"], USER, USER)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
os.execvp(sys.argv[1], sys.argv[1:])
