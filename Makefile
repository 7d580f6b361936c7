BIN := .venv/bin
# These start clusters, compilers and the longest reductions.
SLOW := tests/cluster tests/mcp_server tests/narrowing tests/test_installed.py \
	tests/slice/test_languages_sliced.py tests/reduce/test_reduce_one_file.py \
	tests/reduce/test_reduce_doubts.py tests/reduce/test_reduce_input.py

.PHONY: venv demo test lint test-slow test-runners test-hosts validate-deploy bench

venv:
	@.ci/venv
	@# The tests start carve hundreds of times, and PYTHONDONTWRITEBYTECODE may be set.
	@$(BIN)/python -m compileall -q carve

demo: venv
	$(BIN)/carve docs/examples/invoice --force -- "$(CURDIR)/$(BIN)/python" -m unittest discover -s tests
	@cat carve-out/REPRO.md

test: venv
	$(BIN)/pytest -q -n 2 $(addprefix --ignore=,$(SLOW))

test-slow: venv
	$(BIN)/pytest -q -n 2 $(SLOW)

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
