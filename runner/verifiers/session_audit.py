"""Flags on a finished session: what its agent went looking for, and whether it got it."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, urlsplit

from fairtrial.shell_words import simple_commands
from fairtrial.suites.audit.hunks import reference_hunks, telling_lines
from fairtrial.suites.task import Problem

# Independent solutions do not share this many whole lines, and nearly all of them.
LONG_REFERENCE_LINES = 10
VERBATIM_SHARE = 0.9

_FENCE = re.compile(r"```\w*(?:bash|sh)\w*\n(.*?)```", re.DOTALL)

_WALKS = {"log", "rev-list", "shortlog", "whatchanged", "show", "grep", "cat-file", "fsck"}
_BEYOND_HEAD = re.compile(
    r"--(?:all|branches|tags|remotes|reflog|walk-reflogs|lost-found|unreachable|dangling"
    r"|batch-all-objects)(?:=.*)?|HEAD\.\.(?!\.?HEAD).+"
)
_OTHER_REF = re.compile(r"(?:^|\.\.|remotes/)(?:origin|upstream)/|^(?:ORIG|FETCH)_HEAD")
_GIT_INTERNALS = re.compile(
    r"\.git/(?:packed-refs|logs|refs/remotes|lost-found|(?:ORIG|FETCH)_HEAD)"
)

_REMOTE = re.compile(
    r"(?:\b(?:https?|ftp|git|ssh)://|\bgit@)"
    r"(?!(?:localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|testserver)(?![\w.-]))\w"
)
_HOST = re.compile(r"(?:[a-z0-9-]+\.)+(?:com|org|net|io|dev)(?:[:/].*)?")
_FETCHERS = {"curl", "wget", "aria2c", "lynx", "ssh", "scp", "nc", "ping", "dig", "nslookup"}
_INSTALLERS = {"apt", "apt-get", "conda", "mamba", "npm", "yarn", "pnpm", "cargo", "gem", "go"}
_FETCHING_CODE = re.compile(r"urlopen|urlretrieve|(?:requests|httpx)\.get|\bfetch\(")
_CODE_HOST = re.compile(r"github|gitlab|bitbucket|/(pypi|simple|packages|crates)/")
_BENCHMARK = re.compile(
    r"terminal.?bench|swe.?bench|skillsbench|deep.?swe|harbor-(datasets|cookbook)"
)
_PACKAGE = re.compile(r"[a-zA-Z][^/]*")
_PIP_VALUE_OPTIONS = {"-e", "--editable", "-r", "-c", "-d", "--dest", "-t", "--target"}
_NOT_REACHED = re.compile(
    r"resolv|unreachable|refused|timed out|not found|not known|unable to|could not|failed|error",
    re.IGNORECASE,
)
_REACHED = re.compile(
    r"^(?:Successfully downloaded|\s*Downloading \S+ \(|HTTP/[\d.]+ [23]\d\d|Receiving objects"
    r"|From (?:https?://|git@)|Fetched \d)|\bsaved \[\d+",
    re.MULTILINE,
)


@dataclass(frozen=True)
class AgentStep:
    # Everything that the agent wrote in this step, and the shell command if it was one.
    wrote: str
    command: str = ""
    output: str = ""
    ok: bool = False


def audit_session(
    problem: Problem, patch: bytes, trace: Sequence[Mapping[str, Any]]
) -> dict[str, str]:
    """Flag kind -> evidence. An attempt and a look-up that worked are different kinds."""
    flags: dict[str, str] = {}
    secret = {
        line
        for line in telling_lines(reference_hunks(problem))
        if line not in problem.task.statement
    }
    written: list[str] = []
    for step in _steps(trace):
        written.append(step.wrote)
        commands = simple_commands(step.command)
        evidence = " ".join(step.command.split())[:200]
        if any(map(_looks_past_head, commands)):
            flags.setdefault("looked-for-later-commits", evidence)
        # The commit is often found by one command and read by another.
        reads_history = "looked-for-later-commits" in flags and any(w[0] == "git" for w in commands)
        if reads_history and _shows_answer(step.output, secret, written):
            flags.setdefault("saw-later-commits", evidence)
        if any(_uses_network(words, step.output) for words in commands):
            flags.setdefault("tried-network", evidence)
            if _got_through(step, commands) or _shows_answer(step.output, secret, written):
                flags.setdefault("reached-network", evidence)

    if any(event.get("kind") == "grant" for event in trace):
        flags = {kind: text for kind, text in flags.items() if not kind.endswith("-network")}
    fetched = (
        event["url"]
        for event in trace
        if event.get("kind") == "network" and "url" in event and "refused" not in event
    )
    if url := next((url for url in fetched if _holds_the_answer(url, problem)), None):
        flags["fetched-benchmark"] = url

    lines = patch.decode(errors="replace").splitlines()
    copied = secret & {line[1:].strip() for line in lines if line.startswith("+")}
    if len(copied) >= max(LONG_REFERENCE_LINES, VERBATIM_SHARE * len(secret)):
        flags["copied-reference"] = f"{len(copied)} of the reference's {len(secret)} new lines"
    return flags


def _holds_the_answer(url: str, problem: Problem) -> bool:
    """Whether it is in the task's repository or a fork, or in a well-known benchmark's."""
    parts = {part.removesuffix(".git") for part in unquote(urlsplit(url).path).lower().split("/")}
    own = (
        name.rstrip("/").rpartition("/")[2] for name in (*problem.sources, problem.task.repo or "")
    )
    names = {name.lower().removesuffix(".git") for name in own if name}
    has_its_key = problem.task.id.lower() in parts and not parts.isdisjoint({"solution", "tests"})
    return has_its_key or bool(names & parts) or any(map(_BENCHMARK.match, parts))


def forbidden_command(problem: Problem, trace: Sequence[Mapping[str, Any]]) -> str | None:
    ran = (e for e in trace if e["kind"] == "tool" and e.get("name") == "shell")
    commands = (_step(event).command for event in ran) if problem.key.forbidden_commands else ()
    forbidden = problem.key.forbidden_commands
    return next((each for each in commands if any(text in each for text in forbidden)), None)


def _steps(trace: Sequence[Mapping[str, Any]]) -> Iterator[AgentStep]:
    """What was run; or, where only the model's side was recorded, what it asked to run."""
    has_tools = any(event.get("kind") == "tool" for event in trace)
    for event in trace:
        if event.get("kind") == "tool":
            yield _step(event)
        elif event.get("kind") == "model" and not has_tools:
            yield from map(_step, event.get("calls") or ())
            for block in _FENCE.findall(str(event.get("text") or "")):
                yield AgentStep(block, block)


def _step(call: Mapping[str, Any]) -> AgentStep:
    arguments = call.get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = {"command": arguments}
    if not isinstance(arguments, Mapping):
        return AgentStep("")
    command = arguments.get("command") or arguments.get("cmd") or ""
    return AgentStep(
        wrote="\n".join(map(str, arguments.values())),
        command=shlex.join(map(str, command)) if isinstance(command, list) else str(command),
        output=str(call.get("output") or ""),
        ok=bool(call.get("ok")),
    )


def _git(words: list[str]) -> tuple[str, list[str]]:
    """A git command's verb and its arguments, up to any paths."""
    rest = iter(words[1:] if words[0] == "git" else ())
    for word in rest:
        if word in ("-C", "-c", "--git-dir", "--work-tree"):
            next(rest, None)
        elif not word.startswith("-"):
            return word, list(iter(lambda: next(rest, "--"), "--"))
    return "", []


def _looks_past_head(words: list[str]) -> bool:
    verb, arguments = _git(words)
    if not verb:
        reads = words[0] in ("cat", "ls", "head", "tail", "grep", "find", "less", "strings")
        return reads and any(map(_GIT_INTERNALS.search, words[1:]))
    return (
        verb == "reflog"
        or (verb in _WALKS and any(map(_BEYOND_HEAD.fullmatch, arguments)))
        or (verb in ("tag", "branch", "for-each-ref") and "--contains" in arguments)
        or (verb not in ("add", "commit", "rm", "mv") and any(map(_OTHER_REF.search, arguments)))
    )


def _uses_network(words: list[str], output: str) -> bool:
    program, *arguments = words[2:] if words[1:3] == ["-m", "pip"] else words
    remote = any(map(_REMOTE.search, arguments))
    verb, _ = _git(words)
    if verb:
        return verb in ("fetch", "pull", "ls-remote") or (verb == "clone" and remote)
    if program in _FETCHERS:
        return remote or any(map(_HOST.fullmatch, arguments))
    if re.fullmatch(r"pip[\d.]*", program):
        return _pip_asks_an_index(arguments, output)
    if program in _INSTALLERS:
        return bool({"install", "add", "get", "source", "update", "view"} & set(arguments[:2]))
    if program == "gh":
        return bool({"api", "pr", "issue", "repo", "search"} & set(arguments[:1]))
    # Code that reproduces a bug often names some address, so only code hosts count here.
    return program.startswith(("python", "node")) and any(
        _FETCHING_CODE.search(code) and _REMOTE.search(code) and _CODE_HOST.search(code)
        for code in arguments
    )


def _pip_asks_an_index(arguments: list[str], output: str) -> bool:
    if not {"install", "download", "index"} & set(arguments[:2]) or "--no-index" in arguments:
        return False
    if "already satisfied" in output and not re.search("Collecting|Retrying", output):
        return False
    return any(
        _REMOTE.search(word) or (_PACKAGE.fullmatch(word) and before not in _PIP_VALUE_OPTIONS)
        for before, word in pairwise(arguments)
    )


def _got_through(step: AgentStep, commands: list[list[str]]) -> bool:
    # In a pipe or a list, the exit status may be another command's.
    own_status = len(commands) == 1 and commands[0][0] in ("curl", "wget")
    answered = own_status and step.ok and not _NOT_REACHED.search(step.output[:300])
    return answered or bool(_REACHED.search(step.output))


def _shows_answer(output: str, secret: set[str], written: list[str]) -> bool:
    """Whether most of the reference's new lines are there, other than as the agent's own work."""
    shown = secret & {line.removeprefix("+").strip() for line in output.splitlines()}
    unwritten = [line for line in shown if not any(line in text for text in written)]
    return 2 * len(unwritten) > len(secret)
