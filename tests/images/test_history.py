"""The history that a workspace keeps is what git's own shallow fetch would bring."""

import random
import subprocess

import pytest
from projects import git

from fairtrial.images import workspaces


def tangled_repository(folder, generator):
    """Forty commits with merges, several roots and dates in no order. Returns their hashes."""
    stream = ""
    for number in range(1, 41):
        earlier = range(max(1, number - 8), number)
        parents = generator.sample(earlier, min(len(earlier), generator.choice([0, 1, 1, 2, 2, 3])))
        stream += f"commit refs/heads/b{number}\nmark :{number}\n"
        stream += f"committer t <t@example.invalid> {generator.randrange(1, 10**9)} +0000\ndata 0\n"
        stream += "".join(f"{'merge' if n else 'from'} :{p}\n" for n, p in enumerate(parents))
        stream += f"M 644 inline f{number % 3}\ndata 3\n{number:02}\n\n"
    git(folder.parent, "init", "-q", "--bare", folder)
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=folder, check=True)
    return git(folder, "rev-parse", *(f"b{number}" for number in range(1, 41))).split()


def fetched(folder, source, branch, depth):
    git(folder.parent, "init", "-q", "--bare", folder)
    how = [f"--depth={depth}"] if depth else []
    git(folder, "fetch", "-q", "--update-shallow", *how, source, f"{branch}:{branch}")
    return folder


def objects(folder):
    return sorted(git(folder, "cat-file", "--batch-all-objects", "--batch-check").splitlines())


@pytest.mark.parametrize("seed", range(12))
def test_a_workspace_has_the_objects_of_a_shallow_fetch(tmp_path, seed):
    generator, source = random.Random(seed), tmp_path / "source"
    commits = tangled_repository(source, generator)
    number, history = generator.randrange(30, 41), [0, 1, 2, 4][seed % 4]
    if seed % 3 == 0:
        source = fetched(tmp_path / "shallow", source, f"b{number}", 3)
    expected = fetched(tmp_path / "expected", source, f"b{number}", history)

    (checkout := tmp_path / "checkout").mkdir()
    with workspaces.checkout_archive(source, commits[number - 1], history) as archive:
        subprocess.run(["tar", "-xf", archive], cwd=checkout, check=True)
    assert objects(checkout) == objects(expected)
    assert git(checkout, "fsck", "--unreachable") == ""
