# Other versions of the libraries, and other CPUs. docs/installing.md describes these targets.
PLATFORMS := glue-5.0 databricks-16.4 databricks-16.4-ml databricks-17.3-ml
TRAINING ?= many_partitions or every_method
QEMU := .servers/qemu
ARM := .servers/arm64

.PHONY: wheel test-lowest test-platforms test-cpus test-arm ci-versions

# pip cannot see a platform's own PySpark, and would put another one in front of it.
# Optuna's dependencies would upgrade one of a platform's libraries, and only `tune` needs it.
wheel:
	rm -rf build/wheel dist/spark_embed-*.whl && mkdir -p build/wheel
	cp -r README.md spark_embed build/wheel
	grep -Ev '"(pyspark|optuna)>=' pyproject.toml > build/wheel/pyproject.toml
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist build/wheel

test-lowest: java .venv-lowest/installed
	$(ON_OLD_JAVA) .venv-lowest/bin/pytest -q -m 'not slow' $(TESTS)

.venv-lowest/installed: pyproject.toml constraints.txt
	$(OLD_PYTHON) -m venv $(@D)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",.*/\1==\2/p' $< > $(@D)/constraints.txt
	grep -E '^(gensim|hypothesis|pytest|selenium)==' constraints.txt >> $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --no-compile -c $(@D)/constraints.txt --editable '.[dev]'
	@touch $@

test-platforms: $(PLATFORMS:%=test-on-%)

test-on-%: java wheel
	$(ON_OLD_JAVA) tests/versions/on_platform.sh $* $(OLD_PYTHON) '$(TRAINING)'

test-on-databricks-17.3-ml: java wheel .servers/python-3.12
	$(ON_OLD_JAVA) tests/versions/on_platform.sh databricks-17.3-ml .servers/python-3.12/bin/python '$(TRAINING)'

.servers/python-3.12:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge python=3.12

ci-versions:
	$(MAKE) test-on-glue-5.0 TRAINING=many_partitions

test-cpus: java $(VENV)/installed-dev $(QEMU)/installed
	$(BIN)/pytest -q tests/versions/test_cpus.py

# Neoverse N1 is Graviton 2's core. LLVM would read the host's /proc/cpuinfo, so it is told too.
test-arm: $(QEMU)/installed $(ARM)/installed
	NUMBA_CPU_NAME=neoverse-n1 PYTHONPATH=$(CURDIR):$(CURDIR)/$(ARM)/wheels \
		$(QEMU)/usr/bin/qemu-aarch64-static -cpu neoverse-n1 -L $(ARM) $(ARM)/usr/bin/python3.11 \
		-m pytest -q --hypothesis-profile emulated $(or $(TESTS),tests/kernels)

$(QEMU)/installed:
	tests/versions/unpack_debian.sh $(@D) amd64 qemu-user-static
	@touch $@

$(ARM)/installed: constraints.txt
	tests/versions/unpack_debian.sh $(@D) arm64 python3.11 libstdc++6
	$(OLD_PYTHON) -m pip $(PIP) --upgrade --no-compile --target $(@D)/wheels --only-binary :all: \
		--python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
		hypothesis numba platformdirs pyarrow pytest regex scipy
	$(OLD_PYTHON) -m compileall -q -x '/(tests?|cuda)/' $(@D)/usr/lib/python3.11 $(@D)/wheels
	@touch $@
