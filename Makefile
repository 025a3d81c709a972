# `make demo` and `make test` need only Python 3.11 or later. The rest is in docs/development.md.
PYTHON ?= python3
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/otel-hermes
BIN := $(CURDIR)/.venv/bin
UV := $(CACHE)/uv/bin/uv
STACK := $(CACHE)/stack
HERMES := hermes-agent[acp,anthropic,mcp]==0.19.0

.PHONY: demo test test-fast lint test-matrix test-stack screenshot bench

demo: .venv/ready
	$(BIN)/otel-hermes demo

test: .venv/ready
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-fast: .venv-fast/ready
	.venv-fast/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal -m 'not slow and not stack'

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

test-matrix: $(UV)
	UV=$(UV) CACHE=$(CACHE) bash tests/matrix.sh $(ONLY)

test-stack: .venv/ready $(STACK)/modules.txt $(STACK)/docker-compose
	STACK_PROGRAMS=$(STACK) $(BIN)/pytest -q -m stack tests/stack

screenshot: .venv/ready $(STACK)/modules.txt $(STACK)/jaeger-all-in-one
	STACK_PROGRAMS=$(STACK) PYTHONPATH=tests $(BIN)/python tests/stack/screenshot.py

bench: .venv/ready $(CACHE)/peer/ready
	PEER_BIN=$(CACHE)/peer/bin PYTHONPATH=tests $(BIN)/python -m bench $(ONLY)

$(UV):
	$(PYTHON) -m venv $(CACHE)/uv
	$(CACHE)/uv/bin/pip install --quiet uv

# Hermes 0.19 does not run on Python 3.14, so there uv finds or fetches an older one.
.venv/ready: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python '>=3.11,<3.14' .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable . --group test --group lint '$(HERMES)'
	touch $@

# Without Hermes, so that no fast test can come to need it.
.venv-fast/ready: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python '>=3.11' .venv-fast
	$(UV) pip install --quiet --compile-bytecode --python .venv-fast --editable . --group test
	touch $@

$(CACHE)/peer/ready: | .venv/ready
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) '$(HERMES)' \
		loongsuite-instrumentation-hermes-agent==0.9.0 opentelemetry-distro opentelemetry-exporter-otlp-proto-http
	touch $@

$(STACK)/modules.txt: $(wildcard tests/stack/*/go.* tests/stack/*/*.go)
	cd tests/stack/collector && go build -o $(STACK)/otelcol .
	cd tests/stack/jaeger && go build -o $(STACK)/jaeger github.com/jaegertracing/jaeger/cmd/jaeger
	cd tests/stack/collector && go list -deps -f '{{with .Module}}{{.Dir}}{{end}}' . | sort -u > $@.new
	cd tests/stack/jaeger && go list -m -f '{{.Dir}}' github.com/jaegertracing/jaeger >> $@.new
	mv $@.new $@

$(STACK)/docker-compose $(STACK)/jaeger-all-in-one:
	micromamba create --quiet --yes --prefix $@.env --channel conda-forge $(@F)
	ln -sf $@.env/bin/$(@F) $@
