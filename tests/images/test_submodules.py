import subprocess
import tarfile

from projects import commit, git

from fairtrial.images.workspaces import checkout_archive
from fairtrial.suites.mirrors import Mirrors
from fairtrial.suites.submodules import submodules


def pin(parent, path, address, revision):
    entry = f'[submodule "{path}"]\n\tpath = {path}\n\turl = {address}\n'
    listed = parent / ".gitmodules"
    listed.write_text((listed.read_text() if listed.exists() else "") + entry)
    (parent / path).mkdir(parents=True)
    git(parent, "update-index", "--add", "--cacheinfo", f"160000,{revision},{path}")


def test_submodules_are_checked_out_at_their_pins_without_their_history(tmp_path, caplog):
    inner = commit(tmp_path / "inner", {"i": "pinned"})
    commit(tmp_path / "inner", {"i": "later"})
    commit(tmp_path / "money", {"m": "pinned"})
    pin(tmp_path / "money", "deep", "git@github.com:acme/inner.git", inner)
    money = commit(tmp_path / "money", {})
    commit(tmp_path / "shop", {"s": "."})
    pin(tmp_path / "shop", "lib/money", "../money.git", money)
    pin(tmp_path / "shop", "private", str(tmp_path / "inner"), inner)
    base = commit(tmp_path / "shop", {})

    mirrors = Mirrors(tmp_path / "cache", f"{tmp_path}/{{name}}")
    nested = list(submodules(mirrors, "acme/shop", base))
    with (
        checkout_archive(mirrors.holding("acme/shop", base), base, 1, nested) as packed,
        tarfile.open(packed) as archive,
    ):
        archive.extractall(out := tmp_path / "out", filter="tar")
    assert (out / "lib/money/m").read_text() == (out / "lib/money/deep/i").read_text() == "pinned"
    assert (list(out.rglob(".git")), list((out / "private").iterdir())) == ([out / ".git"], [])
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=out) == b""
    assert "The submodule private of acme/shop is left empty" in caplog.text
