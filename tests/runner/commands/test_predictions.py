import csv
import json

import pytest
from projects import write_lines

from fairtrial.errors import InputError
from fairtrial.runner.commands.predictions import load_predictions

# It ends in a blank line of context, as a quarter of real patches do.
PATCH = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n-a\n+b\n \n"
FIELDS = {"instance_id": "t", "model_name_or_path": "mine", "model_patch": PATCH}


def patches(path):
    return {key.variant: each.patch for key, each in load_predictions(path, {"t": None}).items()}


def test_every_format_gives_the_patch_byte_for_byte(tmp_path):
    write_lines(tmp_path / "lines.jsonl", [FIELDS])
    (tmp_path / "array.json").write_text(json.dumps([FIELDS]))
    (tmp_path / "keyed.json").write_text(json.dumps({"t": FIELDS}))
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([FIELDS, FIELDS.values()])
    assert [patches(path) for path in tmp_path.iterdir()] == [{"mine": PATCH.encode()}] * 4


def test_a_system_may_be_unnamed_but_its_key_not_misspelt(tmp_path):
    file = write_lines(tmp_path / "p.jsonl", [FIELDS | {"model_name_or_path": ""}])
    assert list(patches(file)) == ["predictions"]
    write_lines(file, [{"instance_id": "t", "model_patch": "", "model_name_or_pth": "mine"}])
    with pytest.raises(InputError, match="did you mean 'model_name_or_path'"):
        patches(file)
