# Every target builds .venv for itself. To choose the interpreter: make PYTHON=/path/to/python
PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11 python
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
# Tests on virtual time wait a little at each step, so there are more workers than cores.
PYTEST := $(BIN)/pytest -n 4 --dist worksteal
OWN_TESTS := $(addprefix --ignore tests/,vendor_clients real packaging chaos)

.PHONY: help demo run test test-slow lint test-postgres test-vendors test-real test-install
.PHONY: chaos chaos-short fuzz bench

help:
	@echo 'make demo          try the bot in a browser, with no account'
	@echo 'make run           start the bot, with the settings in .env'
	@echo 'make test          run the tests'
	@echo 'make test-slow     run the longest few: large bursts, simulations and whole-bot properties'
	@echo 'make lint          check style, types and the direction of imports'
	@echo 'make test-postgres run the tests of the store and the whole bot on Postgres'
	@echo "make test-vendors  read the stand-ins with the vendors' own clients"
	@echo "make test-real     run the bot with RunPod's worker, a Slack emulator and any COMFYUI_URL"
	@echo 'make test-install  install from a wheel and from git, and play the tour'
	@echo 'make chaos         10,000 jobs and 200 kills on each database, then an audit of Slack'
	@echo 'make chaos-short   a few minutes of the same, and proof that the audit can fail'
	@echo 'make fuzz          fuzz the command parser and the output finder, four minutes each'
	@echo 'make bench         measure pacing, limits, delivery and load; wants a quiet Linux machine'

demo run: .venv/has-jobbot
	@$(BIN)/jobbot $@

test: .venv/has-dev
	$(PYTEST) -m 'not slow' $(OWN_TESTS)

test-slow: .venv/has-dev
	$(PYTEST) -m slow $(OWN_TESTS)

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-postgres: .venv/has-dev
	$(PYTEST) --database postgres tests/flows tests/store

test-vendors: .venv/has-dev .venv/has-vendors
	$(BIN)/pytest tests/vendor_clients

# RunPod's worker is kept off the network. A ComfyUI is reached over it.
test-real: .venv/has-dev .venv/has-vendors .venv/has-emulator
	tests/real/offline $(BIN)/pytest tests/real --ignore tests/real/test_comfyui.py
	$(BIN)/pytest tests/real/test_comfyui.py

test-install: .venv/has-dev
	$(BIN)/pytest -n 2 tests/packaging

chaos: .venv/has-dev
	$(BIN)/python -m bench.chaos --database sqlite
	$(BIN)/python -m bench.chaos --database postgres

chaos-short: .venv/has-dev
	$(BIN)/python -m bench.chaos --short --database sqlite
	$(BIN)/python -m bench.chaos --short --database postgres
	$(BIN)/pytest -n 2 tests/chaos

fuzz: .venv/has-dev .venv/has-fuzz
	$(BIN)/python -m bench.fuzz commands -max_total_time=240
	$(BIN)/python -m bench.fuzz outputs -max_total_time=240

bench: .venv/has-dev .venv/has-bench
	$(BIN)/python -m bench.pacing
	$(BIN)/python -m bench.limits
	$(BIN)/python -m bench.delivery
	$(BIN)/python -m bench.load

.venv/has-dev .venv/has-vendors .venv/has-fuzz .venv/has-bench: .venv/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@ .venv/has-jobbot

.venv/has-jobbot: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

# emulate needs a newer Node.js than Debian's. Keep it pinned: its 1.x is an unrelated package.
.venv/has-emulator: Makefile | $(BIN)/pip
	@command -v npm >/dev/null || { echo 'Install npm, which brings the Slack emulator.' >&2; exit 1; }
	npm install --prefix .venv/emulator --loglevel=error --no-audit --no-fund emulate@0.12.2 node@24
	@touch $@

# pip comes last in a new environment, so a half-made one is made again.
$(BIN)/pip:
	@for python in $(PYTHON); do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue; \
		echo "$$python -m venv .venv"; \
		"$$python" -m venv .venv && exit; \
		echo 'Could not make .venv. On Debian and Ubuntu, install python3-venv.' >&2; \
		exit 1; \
	done; \
	echo 'jobbot needs Python 3.11 or newer, and none of these is: $(PYTHON).' >&2; \
	echo 'Install one, or name yours: make PYTHON=/path/to/python' >&2; \
	exit 1
