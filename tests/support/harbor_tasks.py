"""Small Harbor tasks on fairtrial's own base image, which has Python and pytest."""

from contextlib import contextmanager, suppress
from textwrap import dedent

from fairtrial.images import engine
from fairtrial.images.docker_layers import BASE
from fairtrial.images.layers import REPOSITORY
from fairtrial.runner.store.folder import RunFolder

BASE_IMAGE = f"{REPOSITORY}:{BASE.key}"
PYTEST = """\
#!/bin/bash
if pytest -p no:cacheprovider /tests/test_it.py; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
"""
ADDER = {
    "task.toml": "",
    "instruction.md": "Write add(a, b) in /app/adder.py.\n",
    "environment/Dockerfile": "FROM debian:12\nWORKDIR /app\n",
    "solution/solve.sh": "#!/bin/bash\necho 'def add(a, b): return a + b' >adder.py\n",
    "tests/test.sh": PYTEST,
    "tests/test_it.py": """\
        import sys
        sys.path.insert(0, "/app")
        def test_add():
            import adder
            assert adder.add(2, 3) == 5
        """,
}


def write_task(folder, files=None):
    """The adder, but for these files. None leaves one out."""
    for name, text in (ADDER | (files or {})).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(dedent(text))
    return folder


def shell_test(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n"


@contextmanager
def without_its_graders(out):
    """Removes the run's grader images afterwards, so that the next test run records again."""
    try:
        yield
    finally:
        for record in RunFolder(out).tasks.values() if (out / "run.json").exists() else ():
            with suppress(OSError):
                engine.connect().remove_image(record.image_id, force=True)
