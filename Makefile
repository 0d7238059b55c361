# Each target sets up what it needs, given Python 3.11 or later and a C compiler.
PYTHON ?= python3
VENV ?= .venv
# What a new environment gets in place of the checkout: a wheel or, for test-checked, an sdist.
PACKAGE ?=
# How many processes run the tests. With 0, pytest runs them itself.
WORKERS ?= auto

BIN := $(VENV)/bin
COMPILED := $(shell find asc_core server -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
SOURCES := pyproject.toml setup.py $(COMPILED) $(shell find asc_core client protos server -name '*.py')
# pip need not byte-compile, as most of a large package is never imported. Python does it for the
# rest, and must be allowed to keep the result, or each of the tests' processes would do it again.
INSTALL := install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
# A file's tests stay in one process, so that the indexes they share are built once.
PYTEST := pytest --numprocesses $(WORKERS) --maxprocesses 4 --dist loadfile

.PHONY: demo test lint protos dev test-checked test-lowest wheel fuzz

demo: $(VENV)/.http
	$(BIN)/asc demo

test: $(VENV)/.installed
	$(BIN)/$(PYTEST) $(TESTS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out %.h,$(COMPILED))
	$(BIN)/mypy
	$(BIN)/python tests/support/import_rules.py

# Under AddressSanitizer and UBSan, with GCC. Python's own allocator would hide faults from them.
# The interpreter leaks on purpose, and pytrec_eval frees what it made with C++'s new.
ASAN := detect_leaks=0:alloc_dealloc_mismatch=0:allocator_may_return_null=1:malloc_context_size=4
# These two change no check. They save the page faults that each very large buffer causes.
ASAN := $(ASAN):no_huge_pages_for_shadow=0:clear_shadow_mmap_threshold=1000000000
CHECKED := LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=$(ASAN) PYTHONMALLOC=malloc

test-checked: $(VENV)-checked/.installed
	$(CHECKED) $(VENV)-checked/bin/pytest --capture=sys $(TESTS)

FUZZERS ?= shards readers requests writes gateway
SECONDS ?= 600
fuzz: $(VENV)-checked/.installed
	cd tests && for each in $(FUZZERS); do \
		$(CHECKED) $(abspath $(VENV))-checked/bin/python -m fuzz $$each --seconds $(SECONDS) || exit; done

# With the lowest version of each dependency that pyproject.toml allows.
LOWEST := $(VENV)-lowest
FLOORS := $$($(PYTHON) tests/support/lowest.py)

test-lowest: wheel
	$(LOWEST)/bin/pip $(INSTALL) "$$(echo $(LOWEST)/dist/*.whl)[test]" $(FLOORS)
	$(LOWEST)/bin/$(PYTEST) $(TESTS)

# An sdist and a wheel built from it, in $(LOWEST)/dist, by the lowest Cython and setuptools.
wheel: $(LOWEST)/.built

dev: $(VENV)/.dev

# Stubs demand a runtime as new as their generator, so this is the oldest that we support.
PROTOC := PATH="$(abspath $(VENV))-protos/bin:$$PATH" python -m grpc_tools.protoc
protos: $(VENV)-protos/.installed
	$(PROTOC) -I protos --python_out=protos --grpc_python_out=protos \
		--mypy_out=quiet:protos --mypy_grpc_out=quiet:protos protos/asc_protos/v1/*.proto
	$(PROTOC) -I . --python_out=. --mypy_out=quiet:. asc_core/reading/formats/ciff.proto

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py $(COMPILED) | $(BIN)/pip
ifdef PACKAGE
	$(BIN)/pip $(INSTALL) '$(PACKAGE)[test]'
else
	@echo "Compiling ASC, which takes about a minute..."
	$(BIN)/pip $(INSTALL) --editable '.[test]'
endif
	@touch $@

# Asking pip for `.[http]` would compile ASC again, so this installs only what that extra lists.
$(VENV)/.http: $(VENV)/.installed
	$(BIN)/pip $(INSTALL) $$($(BIN)/python -c 'import tomllib; \
		print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["http"])')
	@touch $@

$(VENV)/.dev: $(VENV)/.installed tests/requirements.txt
	$(BIN)/pip $(INSTALL) --requirement tests/requirements.txt
	@touch $@

$(VENV)-protos/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip $(INSTALL) grpcio-tools==1.71.0 mypy-protobuf==3.7.0
	@touch $@

# pip would cache the wheel of an sdist by its path, and take it again after the code has changed.
$(VENV)-checked/.installed: $(SOURCES)
	$(PYTHON) -m venv $(@D)
	ASC_CHECKED=1 $(@D)/bin/pip $(INSTALL) $(if $(PACKAGE),--no-cache-dir) '$(or $(PACKAGE),.)[test,http]'
	@touch $@

$(LOWEST)/.built: $(SOURCES) MANIFEST.in
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip $(INSTALL) build $(FLOORS)
	$(@D)/bin/python -m build --no-isolation --outdir $(@D)/dist > $(@D)/build.log 2>&1 \
		|| { cat $(@D)/build.log; exit 1; }
	@touch $@
