# Each target sets up the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
HA := .venv-home-assistant

.PHONY: demo test lint docs wheel-check home-assistant

demo: .venv/base
	$(BIN)/wattsplit demo

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

wheel-check: .venv/dev
	.ci/wheel-check $(BIN)/python

# Without it, `make test` skips the tests that need a real Home Assistant.
home-assistant: $(HA)/installed

$(HA)/installed: tests/home_assistant/requirements.txt
	rm -rf $(HA)
	python3.14 -m venv $(HA) 2> /dev/null || micromamba create --quiet --yes --prefix $(CURDIR)/$(HA) \
		--override-channels --channel conda-forge python=3.14 pip
	$(HA)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml constraints-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints-dev.txt torch
	$(BIN)/python -m pip install --quiet --constraint constraints-dev.txt --editable ".[dev]"
	touch $@ .venv/base
