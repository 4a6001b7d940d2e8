"""System prompts: the built-in ones, and those that a user keeps under .fairtrial/prompts."""

import re
from pathlib import Path

from fairtrial.errors import InputError, suggestion
from fairtrial.readers import read_text

BUILT_IN = Path(__file__).parent
USER_FOLDER = Path(".fairtrial", "prompts")
MAX_PROMPT_BYTES = 2**20

_ID = re.compile(r"[A-Za-z0-9._-]{1,40}")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?:.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)


def built_in_prompt(name: str) -> str:
    return read_text(BUILT_IN / f"{name}.md").strip()


def load_prompt(prompt_id: str) -> str:
    if not _ID.fullmatch(prompt_id):
        raise InputError(f"prompt:{prompt_id}: an id is 1 to 40 letters, digits, '.', '_' or '-'")
    if prompt_id == "base":
        return built_in_prompt("base")
    folders = (Path.home() / USER_FOLDER, USER_FOLDER)
    found = {path.stem: path for folder in folders for path in folder.glob("*.[mM][dD]")}
    if (path := found.get(prompt_id)) is None:
        raise InputError(
            f"prompt:{prompt_id}: no {prompt_id}.md in {USER_FOLDER} or ~/{USER_FOLDER}"
            f"{suggestion(prompt_id, found)}; found: {', '.join(sorted({'base', *found}))}"
        )
    if path.exists() and path.stat().st_size > MAX_PROMPT_BYTES:
        raise InputError(f"{path}: a prompt is at most {MAX_PROMPT_BYTES // 2**20} MiB")
    prompt = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", read_text(path))).strip()
    if not prompt:
        raise InputError(f"{path}: the prompt is empty")
    return prompt
