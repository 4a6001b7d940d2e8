"""The guards that the variant `profiled` switches off, as an earlier ablation decided."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fairtrial.errors import InputError, suggestion
from fairtrial.readers import json_records

PROFILE_FILE = Path(".fairtrial", "profile.json")


class Profile(BaseModel, defer_build=True, extra="allow"):
    model: str
    off: list[str]


class ProfileFile(BaseModel, defer_build=True):
    format: Literal[1]
    profiles: list[Profile]


def guards_off(model: str, known: Sequence[str]) -> set[str]:
    """By the profile that names the model, with or without its provider, or else matches it."""
    if not PROFILE_FILE.is_file():
        raise InputError(
            f"profiled needs {PROFILE_FILE}; `--variants ablate --profile-out FILE` writes one"
        )
    profiles = [
        profile
        for record in json_records(PROFILE_FILE)
        for profile in record.parse(ProfileFile).profiles
    ]
    names = model, model.partition("/")[2]
    for profile in sorted(profiles, key=lambda profile: profile.model not in names):
        if any(fnmatchcase(name, profile.model) for name in names):
            for guard in set(profile.off) - set(known):
                raise InputError(
                    f"{PROFILE_FILE}: off: unknown guard {guard!r}{suggestion(guard, known)}"
                )
            return set(profile.off)
    patterns = ", ".join(profile.model for profile in profiles) or "none"
    raise InputError(f"{PROFILE_FILE}: no profile is for {model}; its patterns: {patterns}")
