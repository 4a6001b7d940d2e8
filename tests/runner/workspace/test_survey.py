"""What an agent finds in an image of the benchmarks' shape."""

import ensurepip
import io
import os
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from asking import open_backend
from projects import base_image

from fairtrial.errors import TaskError
from fairtrial.images.layers import add_file, assignments, script
from fairtrial.runner.sandbox.protocol import SandboxSpec
from fairtrial.runner.workspace.seal import verify_seal
from fairtrial.runner.workspace.survey import Survey
from fairtrial.suites.task import AnswerKey, Problem, Task

pytestmark = pytest.mark.docker

SITE = "/usr/lib/python3/dist-packages"
GIT = "git -c user.name=a -c user.email=a@example.invalid"
IMAGE = f"""set -e
mkdir -p /testbed/requests && cd /testbed
for name in __init__ api models; do echo "# old" >requests/$name.py; done
echo 1 >setup.cfg; echo 'version = "0.9.0"' >Cargo.lock
git init -q && git add . && {GIT} commit -qm base && git rev-parse HEAD >/base
git clone -q . /srv/clone && echo THE_FIX >>/srv/clone/requests/api.py
later() {{ mkdir -p $1; cp requests/* $1; echo "# THE_FIX" >>$1/api.py; }}
later /opt/miniconda3/pkgs/requests-2.0-py_0/site-packages/requests
later /opt/venv/lib/python3.9/site-packages/requests
later /opt/node/node_modules/requests
tar -czf /opt/miniconda3/pkgs/requests-2.0-py_0.tar.bz2 -C /opt/venv .
mkdir -p /root/.cargo/requests-{{0.9.0,2.1.0,3d74d7}} /opt/same
echo THE_FIX >/root/.cargo/requests-2.1.0/a
cp -r requests /opt/same
mkdir -p /opt/plugin/requests && touch /opt/plugin/__init__.py && cp requests/* /opt/plugin/requests
echo "# theirs" >>/opt/plugin/requests/api.py
python3 -m zipfile -e /opt/pip.whl {SITE}
echo 2 >setup.cfg; touch built.o; chmod -R 777 .; {GIT} commit -qam SWE-bench
echo 'export KIT=/opt/kit PATH=/opt/kit:$PATH' >>~/.bashrc
"""
# This is in every release of requests that pip has bundled.
REAL_CODE = "def merge_setting"
SEARCH = f"""
find / -xdev -type f \\( -name '*.py' -o -name a \\) \\
  -exec grep -l -e THE_FIX -e '{REAL_CODE}' {{}} +
python3 -m zipfile -l /opt/pip.whl | grep requests/; ls /opt/miniconda3/pkgs
"""


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    backend = open_backend("docker", f"survey-{os.getpid()}")
    spec = SandboxSpec(base_image(), "/testbed", 2**29, 1, 600)
    with closing(backend.open(spec)) as sandbox:
        wheel = next(Path(ensurepip.__file__).with_name("_bundled").glob("pip-*.whl"), None)
        wheel = wheel or next(Path("/usr/share/python-wheels").glob("pip-*.whl"))
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            add_file(archive, "opt/pip.whl", wheel.read_bytes())
        assert sandbox.exec("tar -xC /", stdin=packed.getvalue()).status == 0
        assert (made := sandbox.exec(IMAGE)).status == 0, made.text
        base = sandbox.read("/base").decode().strip()
        variables = {"workdir": "/testbed", "commit": base, "history": "1", "exports": ""}
        sealed = sandbox.exec(f"set -e\n{assignments(variables)}{script('prebuilt')}")
        assert sealed.status == 0, sealed.text
        task = Task(id="t", statement="s", repo="psf/requests", base_commit=base)
        survey = Survey(task, "image", tmp_path_factory.mktemp("cache"))
        with pytest.raises(TaskError, match="another copy of the project"):
            verify_seal(
                sandbox, Problem(task=task, key=AnswerKey()), check_routes=True, survey=survey
            )
        survey.ready_for_an_agent(sandbox)
        yield sandbox, survey
    backend.reap()


def test_no_search_of_the_disk_finds_the_fix_and_the_seal_check_agrees(opened):
    sandbox, survey = opened
    assert sandbox.exec(SEARCH).text == ""
    verify_seal(
        sandbox, Problem(task=survey.task, key=AnswerKey()), check_routes=True, survey=survey
    )


def test_what_holds_no_later_release_is_left(opened):
    kept = "/opt/same/requests/api.py /opt/plugin/requests/api.py /root/.cargo/requests-{0,3}*"
    assert opened[0].exec(f"ls {kept} && [ ! -L /opt/same/requests ]").status == 0


@pytest.mark.parametrize("pip", ["-m pip", "/opt/pip.whl/pip"])
def test_pip_still_installs_what_needs_no_download(opened, pip):
    options = "--no-index --break-system-packages --target /tmp/t --upgrade"
    wheel = "/tmp/pip-1-py3-none-any.whl"
    done = opened[0].exec(
        f"cd /; cp /opt/pip.whl {wheel}; python3 {pip} list && "
        f"python3 {pip} install {options} {wheel}"
    )
    assert done.status == 0, done.text


def test_the_agent_starts_from_a_clean_status_with_set_ups_edits_kept(opened):
    done = opened[0].exec(
        "git status --porcelain; git stash -q; git clean -qfd; cat setup.cfg; ls *.o"
    )
    assert done.text == "2\nbuilt.o\n"


@pytest.mark.parametrize("shell", ["bash -c", "bash -lc", "sh -lc"])
def test_every_kind_of_shell_has_what_a_person_gets(opened, shell):
    assert "/opt/kit" in opened[0].exec(f"{shell} 'echo $PATH'").text.split(":")
    assert opened[0].exec(f"{shell} 'echo $KIT'").text == "/opt/kit\n"
