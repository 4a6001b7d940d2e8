import pytest

from fairtrial.errors import InputError
from fairtrial.runner.commands.request import Request


def load(tmp_path, text):
    (tmp_path / "f.toml").write_text(text)
    return Request.of(tmp_path / "f.toml").options


def test_a_keyword_may_be_in_any_case(tmp_path):
    settings = load(tmp_path, 'sandbox = "LOCAL"\nbuiltin = "Hard"')
    assert (settings.sandbox.sandbox, settings.tasks.builtin) == ("local", "hard")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("trials = true", "trials: expected a value, not true"),
        ("max_disk = 100", "max_disk: .* not 100; give a size with its unit"),
        ("[kubernetes]\ndisk = 10", "disk: expected a size with its unit"),
        ('[kubernetes]\nmemory_request = "10GB"', "memory_request: .*such as 10Gi, not '10GB'"),
        ("only = [1.10]", "only: write names in quotes"),
        ('out = "~no-such-user/runs"', "no home folder ~no-such-user"),
        ('[agents.mine]\ncommand = "go"\nmax_cost = 20', r"\[agents.mine\]: max_cost: unknown key"),
        ('[kubernetes]\nnamspace = "a"', r"\[kubernetes\]: namspace: .*'namespace'"),
        ('[kubernetes]\ntolerations = [{keey = "a"}]', "tolerations.0: keey: .*'key'"),
    ],
)
def test_a_slip_in_the_file_is_refused_whatever_the_run_uses(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)
