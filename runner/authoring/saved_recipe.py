"""The recipe that is worked out for a clone, and kept in it for editing."""

from dataclasses import replace
from pathlib import Path

import tomlkit

from fairtrial.errors import InputError
from fairtrial.files import write_atomically
from fairtrial.images.detection import detect_recipe
from fairtrial.runner.authoring.history import open_repository
from fairtrial.runner.commands.request import Request

FOLDER = ".fairtrial"


def with_recipe(clone: Path, request: Request) -> Request:
    """Unless the options say how to run the tests, the clone's saved recipe does."""
    given, file = request.options.environment, clone / FOLDER / "recipes.toml"
    if given.recipes or given.test_cmd:
        return request
    if given.install or given.image:
        raise InputError(f"give --test-cmd too, or put --install and --image in {file}")
    if not file.exists():
        with open_repository(clone) as repository:
            recipe = detect_recipe(clone, repository.git.ls_files("-z").split("\0"))
        if recipe is None:
            raise InputError(
                f"{clone}: no Python, Go, Rust, Node, Maven or Gradle project is at its root; "
                "give --test-cmd, such as 'pytest {tests}', or --recipes"
            )
        table = recipe.model_dump(exclude_defaults=True)
        for name, value in table.items():
            if isinstance(value, str) and "\n" in value:
                table[name] = tomlkit.item(value.split("\n")).multiline(True)
        text = tomlkit.dumps({"recipe": [table]})
        write_atomically(file, text.encode())
        request.watcher.say(f"This recipe is saved in {file}, where you can edit it:\n\n{text}")
    options = replace(request.options, environment=replace(given, recipes=file))
    return replace(request, options=options)
