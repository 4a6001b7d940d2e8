from case_suites import evals  # noqa: F401
from shared_cache import shared_cache  # noqa: F401
