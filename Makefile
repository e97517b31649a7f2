# Every target does its own set-up. PYTHON=... chooses the interpreter for a new .venv.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo test test-all test-tools system-tools locations locations-chaos locations-scale on-call accuracy chaos soak scale dashboard requests bench image-test docs docs-serve reference pictures lint format constraints browser
.NOTPARALLEL:

install: .venv/.dev browser

demo: .venv/.runtime browser
	$(BIN)/synthmon demo

test: CHOSEN := -m "not slow"
test test-all: test-tools
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(CHOSEN) $(ARGS)

test-tools: .venv/.dev system-tools browser
	@sh scripts/temporal.sh $(TEMPORAL)

# What the tests need that can be installed without .venv.
system-tools:
	@sh scripts/browser.sh --skip-driver
	@sh scripts/test-tools.sh tesseract dovecot dnsmasq Xvfb $(MORE_TOOLS)

# Three workers on a Temporal server of its own: a regional failure, then a real outage.
locations: .venv/.dev browser
	@sh scripts/temporal.sh --required
	$(BIN)/python -m benchmarks.locations.tour

locations-chaos locations-scale: .venv/.dev browser
	@sh scripts/temporal.sh --required
	$(BIN)/python -m benchmarks.$(subst -,.,$@) $(ARGS)

on-call: .venv/.dev
	$(BIN)/python -m benchmarks.on_call $(ARGS)

accuracy chaos soak scale dashboard: .venv/.dev browser
	$(BIN)/python -m benchmarks.$@ $(ARGS)

requests: .venv/.dev
	@sh scripts/test-tools.sh prometheus-blackbox-exporter
	$(BIN)/python -m benchmarks.request_checks $(ARGS)

bench: .venv/.bench browser
	$(BIN)/python -m benchmarks.speed $(ARGS)

image-test:
	sh scripts/image-test.sh

# Build the manual into build/manual. Any warning is an error.
docs: .venv/.docs
	$(BIN)/mkdocs build --strict

# Serve the manual on loopback. A browser runs the search only on pages that come from a server.
docs-serve: .venv/.docs
	$(BIN)/mkdocs serve $(ARGS)

# Write the generated pages of the manual: keys, commands, rules and results.
reference: .venv/.runtime
	$(BIN)/python scripts/reference.py

# Renew the manual's pictures in docs/images.
pictures: .venv/.runtime browser
	$(BIN)/python scripts/pictures.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/cfn-lint cloudformation/synthmon.yaml
	sh scripts/shellcheck.sh
	sh scripts/lint-js.sh $(LINTERS)
	sh scripts/lint-workflows.sh $(LINTERS)

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Pin what is installed, after adding or upgrading a dependency.
constraints:
	sh scripts/pin.sh

browser: .venv/.runtime
	@sh scripts/browser.sh

# Bytecode halves the time it takes to start a run. pip would compile it on one core, and some packages hold files that
# are not meant to compile.
.venv/.runtime: pyproject.toml constraints.txt
	@sh scripts/venv.sh
	@echo "Installing synthmon into .venv; the first time takes a minute or two."
	$(PIP_INSTALL) --no-compile --editable .
	$(BIN)/python -W ignore -m compileall -qq -j 0 monitor .venv/lib || true
	@touch $@

.venv/.dev: .venv/.runtime
	$(PIP_INSTALL) --no-compile --editable '.[dev]'
	@touch $@

.venv/.docs: .venv/.runtime
	$(PIP_INSTALL) --no-compile --editable '.[docs]'
	@touch $@

.venv/.bench: .venv/.dev
	$(PIP_INSTALL) --editable '.[bench]'
	@touch $@
