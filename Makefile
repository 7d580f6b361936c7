PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint test-hosts validate-deploy bench

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/carve docs/examples/invoice --force -- $(CURDIR)/$(BIN)/python -m unittest discover -s tests
	@cat carve-out/REPRO.md

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Real `ray start` hosts in network namespaces. It needs root.
test-hosts: $(READY)
	$(BIN)/pytest -q tests/hosts/test_hosts.py

validate-deploy: $(READY)
	$(BIN)/pytest -q -rs tests/hosts/test_deploy.py

bench: $(READY)
	$(BIN)/python tests/benchmarks/bench.py $(ARGS)
