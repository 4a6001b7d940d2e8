"""A page of the manual as a reader follows it: commands to run, and files to save."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PAGES = sorted(str(p.relative_to(ROOT)) for p in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SHELLS = ("sh", "bash", "shell")
# What a program prints, with or without the `$ command` that printed it.
TRANSCRIPTS = ("console", "text", "")


def blocks(page):
    """Each fenced block's language and text."""
    found = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text())
    assert 2 * len(found) == len(re.findall(r"(?m)^ *```", (ROOT / page).read_text())), page
    return found


def commands(page):
    """In order, each on one line."""
    found = []
    for language, text in blocks(page):
        lines = re.sub(r" *\\\n *", " ", text).splitlines()
        if language in SHELLS:
            found += lines
        elif language in TRANSCRIPTS:
            found += [line[2:] for line in lines if line.startswith("$ ")]
        elif language == "yaml":
            jobs = yaml.safe_load(text).get("jobs", {}).values()
            found += [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in found)))


class Reader:
    """Works in the current folder. `left` and `unused` are what it has not come to yet."""

    def __init__(self, page, passed_over):
        self.left = [command for command in commands(page) if not passed_over(command)]
        self.unused = [
            text
            for language, text in blocks(page)
            if language not in SHELLS + TRANSCRIPTS and "runs-on:" not in text
        ]

    def example(self, marker):
        [text] = [text for text in self.unused if marker in text]
        self.unused.remove(text)
        return text

    def save(self, marker, name):
        """Appends the one example that holds `marker` to a file."""
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("a") as file:
            file.write(self.example(marker))

    def follow(self, until=None, status=0):
        """Runs commands, up to the first that holds `until`. Returns what they printed."""
        printed = ""
        while self.left and not (until and until in self.left[0]):
            printed += self.shell(self.left.pop(0), status)
        return printed

    def shell(self, command, status=0):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", command],
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout
