.PHONY: bench test-cluster

# SUITE, VARIANTS, TRIALS, MODEL and the rest reach the script through the environment.
bench: $(READY)
	@PATH="$(abspath $(VENV))/bin:$$PATH" helm/bench.sh

test-cluster: $(READY)
	$(VENV)/bin/pytest -m cluster --timeout 1800
