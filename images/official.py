"""The images that public benchmarks publish for rows that do not name their own."""

from fairtrial.suites.task import Task

_SWE_BENCH = {
    "astropy/astropy",
    "django/django",
    "marshmallow-code/marshmallow",
    "matplotlib/matplotlib",
    "mwaskom/seaborn",
    "pallets/flask",
    "psf/requests",
    "pvlib/pvlib-python",
    "pydata/xarray",
    "pydicom/pydicom",
    "pylint-dev/astroid",
    "pylint-dev/pylint",
    "pytest-dev/pytest",
    "pyvista/pyvista",
    "scikit-learn/scikit-learn",
    "sphinx-doc/sphinx",
    "sqlfluff/sqlfluff",
    "sympy/sympy",
}
_SWE_GYM = {
    "bokeh/bokeh",
    "conan-io/conan",
    "dask/dask",
    "facebookresearch/hydra",
    "getmoto/moto",
    "iterative/dvc",
    "modin-project/modin",
    "pandas-dev/pandas",
    "project-monai/monai",
    "pydantic/pydantic",
    "python/mypy",
}


def is_published(task: Task) -> bool:
    return (task.repo or "").lower() in _SWE_BENCH | _SWE_GYM


def official_names(task: Task) -> list[str]:
    """The name in the registry, then the one that the official harness gives a local build."""
    name = f"sweb.eval.x86_64.{task.id.lower()}:latest"
    if (task.repo or "").lower() in _SWE_GYM:
        return [f"xingyaoww/{name.replace('__', '_s_')}", name]
    return [f"swebench/{name.replace('__', '_1776_')}", name]
