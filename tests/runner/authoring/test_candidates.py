import pytest
from made_runs import rows_of, write_run

from fairtrial.errors import InputError
from fairtrial.runner.authoring.candidates import candidates
from fairtrial.runner.store.folder import RunFolder


@pytest.fixture
def run(tmp_path):
    group = {"category": "book", "set": "error-finding", "share": 1, "screened": True}
    rows = rows_of("a", "pppp ppff pppf xxxp") + rows_of("b", "ffff ppff pppp pppp")
    return RunFolder(write_run(tmp_path, rows, groups={"t002": group}))


def test_tasks_are_ranked_by_wavering_or_by_the_gap_between_variants(run):
    def ranked(by):
        return [(each.task, each.score) for each in candidates(run.path, by)]

    assert ranked("uncertainty") == [("t001", 1), ("t002", 0.375)]
    assert ranked("disagreement") == [("t000", 1), ("t002", 0.25)]


def test_a_misspelt_category_is_not_taken_for_one_without_candidates(run):
    assert [each.task for each in candidates(run.path, "uncertainty", "book")] == ["t002"]
    with pytest.raises(InputError, match="did you mean 'book'"):
        candidates(run.path, "uncertainty", "bok")
