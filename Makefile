BIN := .venv/bin

.PHONY: venv demo test lint test-runners test-hosts validate-deploy bench

venv:
	@.ci/venv

demo: venv
	$(BIN)/carve docs/examples/invoice --force -- "$(CURDIR)/$(BIN)/python" -m unittest discover -s tests
	@cat carve-out/REPRO.md

test: venv
	@# The tests start carve hundreds of times, and PYTHONDONTWRITEBYTECODE may be set.
	@$(BIN)/python -m compileall -q carve
	$(BIN)/pytest -q -n 2

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Narrowing on each test runner that is on PATH. Some take seconds to start.
test-runners: venv
	$(BIN)/pytest -q -n 2 -rs tests/runners

# Real `ray start` hosts in network namespaces. It needs root.
test-hosts: venv
	$(BIN)/pytest -q tests/hosts/test_hosts.py

validate-deploy: venv
	$(BIN)/pytest -q -rs tests/hosts/test_deploy.py

bench: venv
	$(BIN)/python tests/benchmarks/bench.py $(ARGS)
