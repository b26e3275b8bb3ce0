PYTHON ?= python3
BIN := .venv/bin
# The lowest release that pyproject.toml admits. A new .venv has the highest.
TRANSFORMERS ?= $(shell sed -n 's/.*"transformers>=\([0-9.]*\).*/\1/p' pyproject.toml)
OTHER := .venv/transformers-$(TRANSFORMERS)

.PHONY: demo test test-transformers lint

demo: .venv/web
	$(BIN)/guard demo
	@echo "The guard command is in $(BIN). Put it on your path with: source $(BIN)/activate"

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-transformers: .venv/dev
	test -d $(OTHER) || $(BIN)/pip install --quiet --no-deps --no-compile --target $(OTHER) 'transformers==$(TRANSFORMERS)'
	PYTHONPATH=$(OTHER) $(BIN)/python -c 'import transformers; print("transformers", transformers.__version__)'
	PYTHONPATH=$(OTHER) OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile tests/model \
		$(addprefix tests/runtime/test_,chat.py rules.py stream.py watch.py) tests/serve/test_batching.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/web: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet -c constraints.txt -e '.[web]'
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
