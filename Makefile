# Run scripts/setup.sh once before any of these.

JOBS ?= $(shell nproc)
VENV := build/venv
# The frameworks take some 4 GB, so they are shared between checkouts.
FRAMEWORKS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jobmedic-dev/frameworks
CXX_FILES = $(shell find src tests -name '*.cc' -o -name '*.h')
newest = $(firstword $(shell for tool in $(1)-22 $(1)-19 $(1); do command -v $$tool; done) $(1))

.PHONY: build demo test test-frameworks test-vm bench lint format clean

build: build/build.ninja
	cmake --build build -j $(JOBS) --target jobmedic

build/build.ninja:
	@cmake --preset default || { echo "Are the libraries installed? Run scripts/setup.sh."; exit 1; }

$(VENV)/ready: requirements-dev.txt
	$(firstword $(wildcard /usr/bin/python3) python3) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r requirements-dev.txt
	touch $@

demo: build
	build/jobmedic run -- bash examples/train.sh

test: build $(VENV)/ready
	cmake --build build -j $(JOBS)
	build/tests/unit_tests --gtest_brief=1
	$(VENV)/bin/pytest tests/system

test-frameworks: build $(VENV)/ready
	scripts/install-frameworks.sh $(FRAMEWORKS)
	FRAMEWORKS=$(FRAMEWORKS) $(VENV)/bin/pytest tests/frameworks

test-vm: build $(VENV)/ready
	scripts/setup.sh vm
	cmake --build build -j $(JOBS) --target hog
	$(VENV)/bin/pytest tests/vm

bench: build
	python3 bench/overhead.py build/jobmedic

lint: build/build.ninja $(VENV)/ready
	@$(call newest,clang-format) --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck .ci/run scripts/*.sh examples/*.sh tests/*/*.sh
	@printf '%s\n' $(filter %.cc,$(CXX_FILES)) | xargs -P $(JOBS) -n 1 $(call newest,clang-tidy) -p build --quiet

format: $(VENV)/ready
	@$(call newest,clang-format) -i $(CXX_FILES)
	$(VENV)/bin/ruff format

clean:
	rm -rf build build-sanitize
