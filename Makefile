PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST := PATH="$(BIN):$$PATH" PYTHONDONTWRITEBYTECODE= "$(BIN)/pytest" --numprocesses 3 --dist worksteal

.PHONY: demo docs test test-slow lint

demo: $(VENV)/.product
	"$(BIN)/pbo" demo

# The API reference, from the docstrings.
docs: $(VENV)/.tools
	"$(BIN)/python" docs/make_api.py

test: lint
	$(PYTEST)

# Faults that wait for SLURM's clock, the soak, and SU2: about half an hour.
# Needs SU2_CFD on the PATH, and root, to mount a small disk.
test-slow: $(VENV)/.tools
	$(PYTEST) -m slow

lint: $(VENV)/.tools
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

$(VENV)/.product: pyproject.toml
	test -d "$(VENV)" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet --editable .
	touch $@

$(VENV)/.tools: pyproject.toml
	test -d "$(VENV)" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet --editable ".[test]"
	touch $@ "$(VENV)/.product"
