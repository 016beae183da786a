# Every target sets up what it needs, given Python 3.11+, make and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := setup.py $(wildcard csrc/* fsic_fast/_core/*.pyx fsic_fast/_core/*.pxd)
# Either variable can keep OpenBLAS from the kernel that suits the machine, and flatter us.
BEST_BLAS := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE
# Bytecode is cached on first use. pip would compile thousands of modules that never run.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build demo test test-all lint docs browser causal causal-peers sanitize bench regressions peers speeds validate compare clean

# `.venv/with-NAME` marks that the package is installed with the extra NAME.
.venv/with-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@ .venv/built

.venv/built: $(NATIVE) | .venv/with-dev
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

build: .venv/with-dev .venv/built

.venv/with-demo: $(NATIVE)
demo: .venv/with-demo
	$(BIN)/python examples/flights.py

# The workers fill the cores, so idle threads must not spin.
test: CHOSEN := -m "not slow"
test test-all: build
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
		$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal $(CHOSEN)

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint fsic_fast/_core/*.pyx fsic_fast/_core/*.pxd
	$(BIN)/mypy

docs: build .venv/with-docs
	$(BIN)/sphinx-build -q --fail-on-warning --keep-going docs build/docs

# Opens reports in a real browser, such as Debian's package `chromium`.
CHROMIUM ?= chromium
browser: build .venv/with-browser
	CHROMIUM="$(CHROMIUM)" $(BIN)/python -m pytest -q tests/browser.py

# These libraries are heavy, and hold SciPy back. The compiled modules do not depend on its version.
.venv/causal/installed: Makefile | .venv/with-dev
	$(PYTHON) -m venv .venv/causal
	.venv/causal/bin/python -m pip install --quiet causal-learn==0.1.4.8 dowhy==0.14 pgmpy==1.1.2 \
		tigramite==5.2.10.1 hypothesis narwhals pytest threadpoolctl
	touch $@

causal: build .venv/causal/installed
	.venv/causal/bin/python -m pytest -q tests/causal_libraries.py

causal-peers: build .venv/causal/installed
	.venv/causal/bin/python -m asv_benchmarks.pcmci

# Builds a copy with GCC's ASan and UBSan. Tests of size, power and memory, and those that start
# other processes for long, are skipped. Python itself leaks, so leaks are not reported.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitize: .venv/with-dev
	rm -rf build/sanitize && mkdir -p build/sanitize
	git ls-files | tar -cf - -T - | tar -xf - -C build/sanitize
	cd build/sanitize && CC=gcc CFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)" \
		../../$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/sanitize && LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
		ASAN_OPTIONS=detect_leaks=0 ../../$(BIN)/python -m pytest -q --capture=sys \
		-k "not (test_size or power or lower_instruction or portability or killed)" $(ARGS)

# BENCH narrows the run to the benchmarks that match a regular expression.
ASV := cd asv_benchmarks && ../$(BIN)/asv machine --yes >/dev/null && $(BEST_BLAS) ../$(BIN)/asv
bench: build .venv/with-bench
	$(ASV) run --python=same --show-stderr --bench "$(BENCH)" --set-commit-hash $$(git rev-parse HEAD)

# Builds two commits, and fails if NEW is slower than OLD or has less power.
OLD ?= main
NEW ?= HEAD
regressions: build
	$(ASV) continuous --factor 1.3 --show-stderr --bench "$(or $(BENCH),calls|guards)" $(OLD) $(NEW)

peers: build .venv/with-bench
	$(BEST_BLAS) $(BIN)/python -m asv_benchmarks.peers $(ARGS)

speeds: build .venv/with-bench
	$(BEST_BLAS) $(BIN)/python -m asv_benchmarks.speeds $(ARGS)

validate: build
	$(BIN)/python -m asv_benchmarks.validation $(ARGS)

compare: build
	$(BIN)/python -m asv_benchmarks.validation.paper $(ARGS)

clean:
	rm -rf .venv build *.egg-info fsic_fast/_core/*.so
