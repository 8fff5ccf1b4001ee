PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-fast lint docs bench chaos lock

demo: .venv/.runtime
	$(BIN)/offturn replay examples/demo.jsonl --window 2700

install: .venv/.runtime

test: .venv/.dev
	$(BIN)/pytest -n 3 --dist worksteal

test-fast: .venv/.dev
	$(BIN)/pytest -n 2 -k "not postgres" tests/context tests/messages tests/store tests/tasks/sessions

# mypy and the import check follow folders and not setup.py, so they get a tree of links.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .lint/offturn && mkdir -p .lint/offturn
	cd .lint/offturn && ln -sfn ../../offturn/* ../../store ../../tasks ../../workers .
	cd .lint && ../$(BIN)/mypy --config-file ../pyproject.toml
	cd .lint && ../$(BIN)/lint-imports --config ../pyproject.toml

# Writes the manual's references and the TypeScript types from the code.
docs: .venv/.dev
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.typescript

bench: .venv/.dev
	$(BIN)/python -m benchmarks

chaos: .venv/.dev
	$(BIN)/python -m benchmarks.chaos

# Needs uv. Run it after changing the dependencies in pyproject.toml.
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) --extra dev -o requirements-dev.txt
	$(COMPILE) -c requirements-dev.txt -o requirements.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: requirements.txt pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

.venv/.dev: requirements-dev.txt pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt -e .
	touch $@ .venv/.runtime
