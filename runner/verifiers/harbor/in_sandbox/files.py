"""Usage: files.py ACTION   Reads a request as one line of JSON, and acts on this machine's files.

It runs on the toolbox's Python, since a task's image may have none. It decides nothing: the worker
chooses what crosses from one sandbox to another.
"""

import base64
import csv
import fnmatch
import glob
import hashlib
import json
import os
import shutil
import stat
import sys
import tarfile

NOT_THE_TASKS = {"/proc", "/sys", "/dev", "/run/fairtrial", "/opt/fairtrial"}
GRADERS = ("/tests/", "/logs/verifier/")
# Fields of /proc/PID/stat, counted from the one after the name.
PARENT, START = 1, 19


def changes(since, root, bytecode):
    """All that was touched after a moment. No process in a sandbox can set a file's ctime."""
    found, folders, todo = [], {}, [(root, os.lstat(root))]
    while todo:
        path, status = todo.pop()
        is_changed = status.st_ctime_ns > since
        if is_changed:
            found.append((path, status))
        if stat.S_ISDIR(status.st_mode):
            names = []
            try:
                for entry in os.scandir(path):
                    names.append(entry.name)
                    if entry.name == "__pycache__" and not bytecode:
                        drop_bytecode(entry, since)
                    elif entry.path not in NOT_THE_TASKS:
                        todo.append((entry.path, entry.stat(follow_symlinks=False)))
            except OSError:
                continue
            if is_changed:
                folders[path] = names
    vouched = packaged([path for path, status in found if stat.S_ISREG(status.st_mode)])
    listed = [
        {
            "path": path,
            "kind": stat.filemode(status.st_mode)[0],
            "size": status.st_size,
            "executable": bool(status.st_mode & 0o111),
            "target": os.path.realpath(path) if stat.S_ISLNK(status.st_mode) else "",
            "packaged": path in vouched,
            "digest": small_digest(path) if path not in vouched else "",
            "plugin": path.endswith("/entry_points.txt") and "[pytest11]" in lines(path),
        }
        for path, status in sorted(found)
    ]
    print(json.dumps({"changes": listed, "folders": folders, **running()}))


def drop_bytecode(folder, since):
    """New bytecode could differ from its source, and Python makes it again when it is needed."""
    try:
        for entry in os.scandir(folder.path) if folder.is_dir(follow_symlinks=False) else ():
            if entry.stat(follow_symlinks=False).st_ctime_ns > since:
                os.remove(entry.path)
    except OSError:
        pass


def packaged(paths):
    """The files that are as dpkg, pip or conda put them there, from an index."""
    expected = {}
    for path in paths:
        folder = os.path.dirname(path)
        if path.startswith("/var/lib/dpkg/info/") and path.endswith(".md5sums"):
            for line in lines(path):
                expected[real_place("/" + line[34:])] = line[:32]
        elif folder.endswith("/conda-meta") and path.endswith(".json"):
            for each in conda_files(path):
                digest = each.get("sha256_in_prefix") or each.get("sha256", "")
                expected[os.path.join(os.path.dirname(folder), each["_path"])] = digest
        elif path == "/var/lib/dpkg/status":
            for line in lines(path):
                if line.startswith(" /"):
                    name, _, digest = line.strip().partition(" ")
                    expected[name] = digest[:32]
        elif path.endswith(".dist-info/RECORD") and not os.path.exists(folder + "/direct_url.json"):
            for row in csv.reader(lines(path)):
                if len(row) == 3:
                    expected[os.path.normpath(os.path.join(folder, "..", row[0]))] = row[1]
    return {path for path in paths if path in expected and matches(path, expected[path])}


def conda_files(record):
    try:
        return [
            each
            for each in json.loads("".join(lines(record)))["paths_data"]["paths"]
            if "_path" in each
        ]
    except (KeyError, TypeError, ValueError):
        return []


def small_digest(path):
    try:
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= 2**18:
            with open(path, "rb") as file:
                return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        pass
    return ""


def real_place(path):
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def matches(path, expected):
    try:
        with open(path, "rb") as file:
            if not expected.startswith("sha256="):
                kind = "md5" if len(expected) == 32 else "sha256"
                return hashlib.file_digest(file, kind).hexdigest() == expected
            digest = hashlib.file_digest(file, "sha256").digest()
            return base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == expected[7:]
    except OSError:
        return False


def lines(path):
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read().replace("\0", " ").splitlines()
    except OSError:
        return []


def running():
    """The other processes' command lines, and the TCP ports on which anything listens."""
    facts = {
        int(folder[6:]): line[0].rpartition(")")[2].split()
        for folder in glob.glob("/proc/[0-9]*")
        if (line := lines(folder + "/stat")) and ")" in line[0]
    }
    ours, pid = {1}, os.getpid()
    while pid in facts and pid not in ours:
        ours.add(pid)
        pid = int(facts[pid][PARENT])
    # The sandbox's shell starts helpers for this very command, and none of them is older than it.
    began = int(facts[os.getpgrp()][START])
    older = [pid for pid, each in facts.items() if pid not in ours and int(each[START]) < began]
    commands = [" ".join(lines(f"/proc/{pid}/cmdline"))[:4096] for pid in older]
    sockets = [line.split() for name in ("tcp", "tcp6") for line in lines("/proc/net/" + name)[1:]]
    ports = {
        int(each[1][-4:], 16) for each in sockets if each[3] == "0A" and each[1][:8] != "0B00007F"
    }
    jobs = [each for each in commands if each and not each.startswith(sys.executable)]
    return {"processes": jobs, "ports": sorted(ports)}


def compare(paths, folders):
    """Which of these paths exist here or have this digest, and what those folders have lost."""
    gone = [
        os.path.join(folder, name)
        for folder, names in folders.items()
        if os.path.isdir(folder) and not os.path.islink(folder)
        for name in set(os.listdir(folder)) - set(names)
    ]
    search = [folder for folder in os.environ["PATH"].split(":") if os.path.isdir(folder)]
    answer = {
        "existing": [path for path in paths if os.path.lexists(path)],
        "same": [path for path, digest in paths.items() if digest and small_digest(path) == digest],
        "gone": [path for path in gone if path not in NOT_THE_TASKS and "__pycache__" not in path],
        "commands": [name for folder in search for name in os.listdir(folder)],
        "search_path": [os.path.realpath(folder) for folder in search],
    }
    print(json.dumps(answer))


def pack(paths, whole=False, exclude=()):
    def wanted(entry):
        # Hard links are stored as copies, since their other name may be left out.
        archive.inodes.clear()
        tails = [entry.name.split("/", depth)[-1] for depth in range(entry.name.count("/") + 1)]
        if any(
            fnmatch.fnmatch(tail, each.removeprefix("./").rstrip("/"))
            for tail in tails
            for each in exclude
        ):
            return None
        return entry

    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for path in paths:
            try:
                archive.add(os.path.realpath(path) if whole else path, path, whole, filter=wanted)
            except (FileNotFoundError, PermissionError):
                pass


def unpack(paths, removed, whole=False, below="/"):
    """Only `paths`, or with `whole` all below them, whatever else the archive holds."""
    for path in removed:
        remove(path)
    wanted, links = set(paths), []
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        for entry in archive:
            path = os.path.normpath(os.path.join(below, entry.name))
            root = (
                next((each for each in paths if (path + "/").startswith(each + "/")), None)
                if whole
                else None
            )
            if not (root or path in wanted) or not (
                entry.isreg() or entry.isdir() or entry.issym()
            ):
                continue
            # A link that the archive brought must not lead a later entry somewhere else.
            if any(path.startswith(link + "/") for link in links) or (
                not whole and real_place(path) != path
            ):
                continue
            if whole:
                entry.mode &= 0o1777
                target = os.path.normpath(os.path.join(os.path.dirname(path), entry.linkname))
                if entry.issym() and not target.startswith(root + "/"):
                    continue
            if path == root or not (
                entry.isdir() and os.path.isdir(path) and not os.path.islink(path)
            ):
                remove(path)
            links += [path] * entry.issym()
            entry.name = path[1:] or "."
            archive.extract(entry, "/", numeric_owner=True, filter="fully_trusted")
    for link in links:
        if (os.path.realpath(link) + "/").startswith(GRADERS):
            remove(link)
    print("done", flush=True)


def upload():
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        for entry in archive:
            if not (entry.isdir() and os.path.isdir(entry.name)):
                remove(entry.name)
                archive.extract(entry, filter="fully_trusted")


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        try:
            os.remove(path)
        except OSError:
            pass  # A mount, such as /etc/hosts, is written in place.


actions = {"changes": changes, "compare": compare, "pack": pack, "unpack": unpack, "upload": upload}
actions[sys.argv[1]](**json.loads(sys.stdin.buffer.readline()))
