import subprocess

import pytest
from projects import FILES, FIXED, commit, diff

from fairtrial.runner.workspace.applying import DoesNotApply, apply_patch, apply_to_files, blob
from fairtrial.runner.workspace.capture import capture_patch, seed_workspace

BASE = FILES | {"deps.sum": "alpha 1\nbeta 1\n", "old.txt": "old\n"}
CHANGES = {"calc.py": FIXED, "deps.sum": "alpha 1\nbeta 2\n", "new.lock": "b\n", "old.txt": None}


@pytest.mark.parametrize(
    "set_up",
    ["echo 'beta 1 h1:abc' >deps.sum", "echo a >new.lock", "rm deps.sum", "echo more >>old.txt"],
)
def test_a_patch_against_the_base_applies_whatever_set_up_did_to_its_files(sandbox_with, set_up):
    grading, working, patch = sandbox_with(BASE), sandbox_with(BASE), diff(BASE, CHANGES).encode()
    for sandbox in (grading, working):
        seed_workspace(sandbox, f"{set_up}; echo kept >.gitignore")

    changes, notes = apply_patch(grading, patch)
    written = {each.path: blob(grading, each.new_blob) or None for each in changes}
    assert (written, notes) == (CHANGES, ())

    assert apply_to_files(working, patch).status == 0
    shown = working.exec("cat deps.sum new.lock .gitignore; [ ! -e old.txt ]")
    assert (shown.text, shown.status) == ("alpha 1\nbeta 2\nb\nkept\n", 0)


def test_wrong_line_counts_are_forgiven_only_where_the_benchmark_forgives_them(sandbox_with):
    patch = b"--- a/old.txt\n+++ b/old.txt\n@@ -1,7 +1,9 @@\n-old\n+new\n"
    with pytest.raises(DoesNotApply):
        apply_patch(sandbox_with(BASE), patch)
    assert [each.path for each in apply_patch(sandbox_with(BASE), patch, "--recount")[0]] == [
        "old.txt"
    ]


def test_latin_1_work_gives_a_utf8_patch_that_plain_git_applies(sandbox_with, tmp_path):
    sandbox, clone = sandbox_with(BASE), tmp_path / "clone"
    seed_workspace(sandbox, r"printf 'd\351j\340\none\n' >legacy.txt")
    sandbox.exec(
        r"sed -i 's/a - b/a + b/' calc.py; echo two >>legacy.txt;"
        r"printf 'caf\351\n' >notes.txt; echo named >$'n\351e.txt'"
    )
    patch = capture_patch(sandbox)[0].decode()
    assert "+    return a + b" in patch

    commit(clone, BASE | {"legacy.txt": b"d\xe9j\xe0\none\n"})
    subprocess.run(["git", "apply"], cwd=clone, input=patch.encode(), check=True)
    assert (clone / "legacy.txt").read_bytes() == b"d\xe9j\xe0\none\ntwo\n"
    assert (clone / "notes.txt").read_bytes() == b"caf\xe9\n"
    assert (clone / "n\udce9e.txt").read_text() == "named\n"
