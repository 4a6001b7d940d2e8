import random
import subprocess

import pytest
from projects import commit, git

from fairtrial.runner.sandbox.protocol import SandboxWrecked
from fairtrial.runner.workspace import capture
from fairtrial.runner.workspace.capture import capture_patch
from fairtrial.suites.diffs import touched_paths

FILES = {
    "a.py": "one\n",
    "b.py": "two\n",
    "dos.txt": "a\r\nb\r\n",
    "pkg/é x.py": "no newline",
    "pkg/.gitignore": "/local\n*.tmp\n!keep.tmp\n",
    ".gitignore": "build/\n*.log\n",
    ".gitattributes": "* text=auto\n",
    "tracked.log": "kept despite the rule\n",
}
LISTING = "find . -name .git -prune -o ! -type d -print0 | LC_ALL=C sort -z | xargs -0 "
LISTING += (
    'sh -c \'for f; do echo $f; [ -x "$f" ] && echo x; readlink "$f" || cksum <"$f"; done\' -'
)
EDITS = [
    "echo more >>a.py",
    "sed -i s/b/c/ dos.txt",
    "printf '\\0\\377' >out.bin",
    "rm -f b.py",
    "mv a.py t; mv b.py a.py; mv t b.py",
    "git mv 'pkg/é x.py' 'new name.py'",
    "chmod +x a.py",
    "ln -sfn /etc/passwd link",
    "rm -rf pkg; ln -s /nowhere pkg",
    "rm -rf b.py; mkdir b.py; echo x >b.py/inner",
    "echo changed >tracked.log",
    ": >empty",
    "git add -A",
    "git commit -qam work",
    "git checkout -qb other",
    "rm -rf .git",
    "echo '*' >.gitignore; echo new >after.py",
    "mkdir -p sub; git init -q sub; echo x >sub/file",
    "git config diff.noprefix true; git config core.autocrlf true",
]


@pytest.mark.parametrize("seed", range(12))
def test_the_patch_rebuilds_whatever_the_agent_left(sandbox_with, tmp_path, seed):
    sandbox = sandbox_with(FILES)
    for edit in random.Random(seed).sample(EDITS, 7):
        sandbox.exec(edit)
    left = sandbox.exec(LISTING).output
    patch, notes = capture_patch(sandbox)

    commit(tmp_path / "copy", FILES)
    (tmp_path / "copy/.git/info/attributes").write_text("* -text\n")
    (tmp_path / "patch").write_bytes(patch)
    git(tmp_path / "copy", "apply", "../patch")
    rebuilt = subprocess.run(LISTING, shell=True, cwd=tmp_path / "copy", capture_output=True)
    assert (rebuilt.stdout, notes) == (left, ())


def test_the_original_ignore_rules_hold_unless_the_agent_adds_the_file(sandbox_with):
    sandbox = sandbox_with(FILES)
    paths = "build/o x.log forced.log pkg/local pkg/d/local pkg/d/a.tmp pkg/keep.tmp a.tmp a.pyc"
    sandbox.exec(f"sleep 1; mkdir build pkg/d; touch {paths}; git add -f forced.log")
    kept = {"forced.log", "pkg/d/local", "pkg/keep.tmp", "a.tmp"}
    assert touched_paths(capture_patch(sandbox)[0].decode()) == kept


def test_an_untouched_workspace_gives_an_empty_patch(sandbox_with):
    assert capture_patch(sandbox_with(FILES)) == (b"", ())


def test_oversized_new_files_are_left_out_and_listed(sandbox_with):
    sandbox = sandbox_with(FILES)
    sandbox.exec("echo fix >a.py; echo new >c.py; truncate -s 1G dump.bin")
    patch, notes = capture_patch(sandbox)
    assert touched_paths(patch.decode()) == {"a.py", "c.py"}
    assert "dump.bin" in notes[0]


def test_a_crowded_folder_does_not_push_a_source_file_out(sandbox_with, monkeypatch):
    monkeypatch.setitem(capture._LIMITS, "max_files", 20)
    sandbox = sandbox_with(FILES)
    sandbox.exec("mkdir env; touch env/{1..30}; git init -q env; mkfifo env/pipe; echo x >new.py")
    patch, notes = capture_patch(sandbox)
    assert "new.py" in touched_paths(patch.decode())
    assert notes[0].startswith("11 new files")


def test_a_patch_over_the_limit_is_the_agents_own_wreck(sandbox_with, monkeypatch):
    monkeypatch.setattr("fairtrial.runner.workspace.capture.MAX_PATCH_BYTES", 2**20)
    sandbox = sandbox_with(FILES)
    sandbox.exec("seq 400000 >a.py")
    with pytest.raises(SandboxWrecked, match="over 1 MiB"):
        capture_patch(sandbox)


def test_what_the_agent_left_running_is_ended_before_the_patch_is_taken(sandbox_with):
    sandbox = sandbox_with(FILES)
    sandbox.exec("echo x >beat; (trap '' TERM; while sleep 0.01; do echo x >>beat; done) &")
    patch, _ = capture_patch(sandbox)
    assert patch.count(b"+x\n") == int(sandbox.exec("sleep 0.2; wc -l <beat").text)


def test_a_patch_longer_than_any_commands_output_arrives_whole(sandbox_with):
    sandbox = sandbox_with(FILES)
    sandbox.exec("seq 300000 >numbers")
    assert capture_patch(sandbox)[0].endswith(b"".join(b"+%d\n" % n for n in range(1, 300_001)))
