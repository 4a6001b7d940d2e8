from fairtrial import cases
from fairtrial.runner.authoring.journal import entries


def test_python_does_what_the_commands_do_and_keeps_their_journal(tmp_path):
    suite = cases.init(tmp_path / "evals", example=True).details
    sized = cases.allocate(suite, 0.1, write=True)
    assert sum(each.cases for each in sized.details.cells) == len(suite.kept) == 8
    assert not cases.validate(suite).failed
    cases.drop(suite, "cancel-missing", "out of scope")
    status = cases.status(cases.Suite(suite.path))
    assert status.failed
    assert status.details["validation"].detail == "7 cases valid"
    commands = [entry.text.partition(":")[0] for entry in entries(suite)]
    assert commands == ["init", "allocate", "validate", "screen", "status"]
