from case_suites import evals  # noqa: F401
