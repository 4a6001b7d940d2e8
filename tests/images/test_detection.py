import pytest
from case_suites import commit

from fairtrial.images.detection import detect_recipe
from fairtrial.images.recipes import load_recipes
from fairtrial.runner.authoring.saved_recipe import with_recipe
from fairtrial.runner.commands.request import Request

PYPROJECT = """[project]
requires-python = ">=3.12"
optional-dependencies = {docs = [], tests = []}
[dependency-groups]
test = ["pytz", {include-group = "base"}]
base = ["attrs>=22", {include-group = "test"}]
"""
POETRY = """[tool.poetry]
dependencies = {python = ">=3.7,<3.10"}
group.dev.dependencies = {mock = "^5", own = {path = "own"}}
"""


def detected(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return detect_recipe(folder, list(files))


def test_a_python_recipe_takes_the_version_and_what_tests_need(tmp_path):
    recipe = detected(tmp_path, {"pyproject.toml": PYPROJECT, "uv.lock": ""})
    assert (recipe.python, recipe.packages) == ("3.12", ("pytest", "pytz", "attrs>=22"))
    assert recipe.install == "uv pip install -e '.[tests]'"
    assert "uv export --frozen" in recipe.dependencies


def test_poetry_gives_its_development_packages(tmp_path):
    recipe = detected(tmp_path, {"pyproject.toml": POETRY})
    assert (recipe.python, recipe.packages) == ("3.9", ("pytest", "mock"))


def test_the_language_with_most_files_decides(tmp_path):
    files = {"pyproject.toml": "", "Cargo.toml": "", "a.rs": "", "b.rs": "", "c.py": ""}
    assert detected(tmp_path, files).tools == ("rust",)


@pytest.mark.parametrize(
    "manifest", ["setup.py", "go.mod", "Cargo.toml", "package.json", "pom.xml", "build.gradle"]
)
def test_the_saved_recipe_reads_back_as_it_was_detected(tmp_path, manifest):
    commit(tmp_path, {manifest: '{"devDependencies": {"jest": "29"}}'})
    saved = with_recipe(tmp_path, Request.of()).options.environment.recipes
    assert load_recipes(saved) == [detect_recipe(tmp_path, [])]
