"""The repositories of the public benchmarks whose rows name neither an image nor a parser."""

from fairtrial.suites.task import Task

SWE_BENCH = {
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
SWE_GYM = {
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
_MULTILINGUAL_BY_PARSER = {
    "ant": "projectlombok/lombok",
    "cargo": "astral-sh/ruff burntsushi/ripgrep nushell/nushell sharkdp/bat tokio-rs/axum "
    "tokio-rs/tokio uutils/coreutils",
    "doctest": "nlohmann/json",
    "googletest": "fmtlib/fmt",
    "gotest": "caddyserver/caddy gin-gonic/gin gohugoio/hugo hashicorp/terraform "
    "prometheus/prometheus",
    "gradle_custom": "apache/lucene reactivex/rxjava",
    "immutable_js": "immutable-js/immutable-js",
    "jekyll": "jekyll/jekyll",
    "jest": "babel/babel facebook/docusaurus",
    "jq": "jqlang/jq",
    "karma": "preactjs/preact",
    "maven": "apache/druid google/gson javaparser/javaparser",
    "micropython_test": "micropython/micropython",
    "phpunit": "briannesbitt/carbon laravel/framework php-cs-fixer/php-cs-fixer "
    "phpoffice/phpspreadsheet",
    "redis": "redis/redis valkey-io/valkey",
    "rspec_transformed_json": "fastlane/fastlane jordansissel/fpm rubocop/rubocop",
    "ruby_unit": "faker-ruby/faker fluent/fluentd",
    "tap": "axios/axios mrdoob/three.js",
    "vitest": "vuejs/core",
}
MULTILINGUAL_PARSERS = {
    repo: f"parse_log_{parser}"
    for parser, repos in _MULTILINGUAL_BY_PARSER.items()
    for repo in repos.split()
}


def has_published_image(task: Task) -> bool:
    return bool(task.published_image) or (task.repo or "").lower() in SWE_BENCH | SWE_GYM
