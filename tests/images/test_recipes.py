import pytest

from fairtrial.errors import InputError
from fairtrial.images.recipes import Recipe, Recipes, load_recipes, parse_as_of
from fairtrial.suites.task import Task

RECIPES = """
[[recipe]]
install = "any"
[[recipe]]
repo = "acme/calc"
version = "2.10"
install = "exact"
as_of = 2023-05-01
[[recipe]]
REPO = "Acme/Calc"
install = "repo"
"""


def load(tmp_path, text):
    (tmp_path / "recipes.toml").write_text(text)
    return load_recipes(tmp_path / "recipes.toml")


def test_the_most_specific_recipe_wins_and_options_fill_it_in(tmp_path):
    recipes = Recipes(load(tmp_path, RECIPES), Recipe(install="option", test_cmd="t"))
    found = [
        recipes.for_task(Task(id="t", statement="s", repo=repo, version=version))
        for repo, version in (("acme/calc", "2.10"), ("acme/calc", "2.1"), ("b/c", "2.10"))
    ]
    assert [(each.install, each.test_cmd, each.as_of) for each in found] == [
        ("exact", "t", "2023-05-01"),
        ("repo", "t", None),
        ("any", "t", None),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[recipe]]\npython = 3.10", "recipe 1: python: .*in quotes"),
        ("[[recipe]]\nenv = { PY = 3.10 }", "env.PY: .*in quotes"),
        ("[[recipe]]\ninstal = 'x'", "instal: unknown key .*'install'"),
        ("[[recipe]]\nas_of = '01/02/2023'", "as_of: expected a day"),
        ("[[recipe]]\nrunner = 'pytset'", "runner: .*'pytest'"),
        ("[[recipe]]\n[[recipe]]", "recipe 2: an earlier recipe"),
        ("[[recipe]\n", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_unambiguous_spellings_of_a_day_agree():
    spellings = ("2023-05-01", "2023/5/1", " 2023.05.01 ", "2023-05-01T10:00:00Z")
    assert set(map(parse_as_of, spellings)) == {"2023-05-01"}


def test_a_stray_space_does_not_unmatch_a_recipe(tmp_path):
    (recipe,) = load(tmp_path, '[[recipe]]\nrepo = "acme/calc "\nversion = " 2.10"')
    assert recipe.matches(Task(id="t", statement="s", repo="acme/calc", version="2.10"))
