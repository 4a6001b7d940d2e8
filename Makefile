VENV := .venv
READY := $(VENV)/.ready
PYTHON ?= python3
# Without cached bytecode, every one of the tests' many processes compiles its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint perf lock

demo: $(READY)
	@rm -rf .fairtrial/runs/demo
	@sandbox=auto; $(VENV)/bin/fairtrial images base >&2 || { \
	  echo "There is no Docker engine or no base image, so the demo runs locally." >&2; sandbox=local; }; \
	$(VENV)/bin/fairtrial run --model sim --variants baseline,full --trials 3 --ray local \
	  --sandbox $$sandbox --out .fairtrial/runs/demo

test: $(READY)
	$(VENV)/bin/pytest -n auto --maxprocesses 8 --dist worksteal

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

perf: $(READY)
ifdef HARBOR_TASKS
	$(VENV)/bin/python benchmarks/harbor_tasks.py $(HARBOR_TASKS)
else
	$(VENV)/bin/python benchmarks/compare.py $(ONLY)
endif

# The `judge` extra is left out: torch takes gigabytes.
lock:
	uv pip compile pyproject.toml \
	  $(addprefix --extra ,azure bedrock dev swebench vertex) --universal --python-version 3.11 \
	  --no-header --no-annotate --quiet --output-file requirements.lock

$(READY): pyproject.toml requirements.lock
	@if command -v uv >/dev/null; then \
	  uv venv --quiet --allow-existing --python $(PYTHON) $(VENV) && \
	  uv pip install --quiet --compile-bytecode --python $(VENV) -r requirements.lock -e .; \
	else \
	  $(PYTHON) -m venv $(VENV) && $(VENV)/bin/pip install --quiet -r requirements.lock -e .; \
	fi
	@touch $@

include helm/cluster.mk
