"""Usage: as_user.py USER[:GROUP] PROGRAM...   Changes user as `docker exec --user` does."""

import grp
import os
import pwd
import signal
import sys

user, _, group = sys.argv[1].partition(":")
try:
    entry = pwd.getpwuid(int(user)) if user.isdigit() else pwd.getpwnam(user)
    uid, gid, home = entry.pw_uid, entry.pw_gid, entry.pw_dir
    groups = os.getgrouplist(entry.pw_name, gid)
except KeyError:
    if not user.isdigit():
        sys.exit("the image has no user " + user)
    uid, gid, home, groups = int(user), 0, "/", []
if group:
    gid, groups = int(group) if group.isdigit() else grp.getgrnam(group).gr_gid, []
if os.environ.get("HOME", "/root") == "/root":
    os.environ["HOME"] = home
os.setgroups(groups)
os.setgid(gid)
os.setuid(uid)
# Python ignores these, and a program would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[2], sys.argv[2:])
