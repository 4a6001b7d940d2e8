"""Renders pages in the shared frame, with every value escaped."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from fairtrial.text import printable

TEMPLATES = Path(__file__).with_name("templates")


def render(template: Path, **context: Any) -> str:
    """`template` may extend "base.html", which takes `refresh` (seconds) and `script` (source)."""
    return _environment(template.parent).get_template(template.name).render(context)


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sha256"] = _sha256
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
