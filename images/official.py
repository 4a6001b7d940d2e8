"""The images that public benchmarks publish for rows that do not name their own."""

from fairtrial.suites.published import SWE_GYM, has_published_image
from fairtrial.suites.task import Task


def is_published(task: Task) -> bool:
    return has_published_image(task)


def official_names(task: Task) -> list[str]:
    """The name in the registry, then the one that the official harness gives a local build."""
    name = f"sweb.eval.x86_64.{task.id.lower()}:latest"
    if task.published_image:
        return [task.published_image, name]
    if (task.repo or "").lower() in SWE_GYM:
        return [f"xingyaoww/{name.replace('__', '_s_')}", name]
    return [f"swebench/{name.replace('__', '_1776_')}", name]
