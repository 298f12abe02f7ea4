PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
NODE_READY := vscode-client/node_modules/.package-lock.json
PYTEST := $(BIN)/pytest -q -n auto
# Tests start pytest and the server hundreds of times, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-quick test-agents soak lint lint-editors generate vsix benchmarks

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . --group dev
	touch $@

$(NODE_READY): vscode-client/package-lock.json
	npm --prefix vscode-client ci --no-audit --no-fund

demo: $(READY)
	$(BIN)/loopd demo

test: $(READY)
	$(PYTEST)

test-quick: $(READY)
	$(PYTEST) -m 'not slow and not all_agents and not soak'

test-3.%:
	$(MAKE) test PYTHON=python3.$* VENV=.venv-3.$*

test-agents: $(READY)
	.ci/install/optional/agents
	$(PYTEST) -m all_agents

soak: $(READY)
	$(PYTEST) -m soak --timeout 0

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-editors: $(NODE_READY)
	npm --prefix vscode-client run lint
	nvim-client/lint

generate: $(READY)
	$(BIN)/python -m loopd.protocol.reference > docs/protocol.md
	$(BIN)/python -m loopd.protocol.flags > server/loopd/cli/options.jsonl
	$(BIN)/python docs/generate.py
	$(BIN)/python vscode-client/generate.py
	$(BIN)/python nvim-client/generate.py

vsix: $(NODE_READY)
	npm --prefix vscode-client run package

benchmarks: $(READY)
	$(BIN)/python -m benchmarks
