PYTHON ?= python3
# Spark 3.5 runs on neither the default Python nor the default Java, and Airflow not on that Python.
OLD_PYTHON ?= python3.11
OLD_JAVA_HOME ?= $(firstword $(wildcard /usr/lib/jvm/java-17-*))
ON_OLD_JAVA = JAVA_HOME=$(OLD_JAVA_HOME)
AIRFLOW_PYTHON ?= python3.14
VENV := .venv
BIN := $(VENV)/bin
PIP = install --quiet --constraint constraints.txt
SLOW ?= slow
MAVEN := mvn --quiet --batch-mode
JARS_PLUGIN := org.apache.maven.plugins:maven-dependency-plugin:3.8.1

.PHONY: demo test test-slow test-spark35 test-gensim peers lint zip java

demo: java $(VENV)/installed
	@$(BIN)/spark-embed demo

test: java $(VENV)/installed-dev
	$(BIN)/pytest -q -m 'not slow'

# The tests that need other servers have their targets in make/.
test-slow: java $(VENV)/installed-dev
	$(BIN)/pytest -q -m '$(SLOW)' tests/cluster tests/test_manual.py

test-spark35: java .venv-spark35/installed
	$(ON_OLD_JAVA) .venv-spark35/bin/pytest -q -m 'not slow' $(TESTS)

# The tests that compare with gensim, which `make test` skips where it cannot be installed.
test-gensim: java .venv-spark35/installed
	$(ON_OLD_JAVA) .venv-spark35/bin/pytest -q -m gensim

# For the benchmarks: gensim, and the question files that come with it.
peers: .venv-peers/installed

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

zip:
	mkdir -p dist && $(PYTHON) -m zipfile -c dist/spark_embed.zip spark_embed

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || { \
		echo "spark-embed needs Java 17 or newer: install it, or set JAVA_HOME to where it is." >&2; \
		exit 2; }

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(PIP) --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip $(PIP) --editable '.[dev]'
	@touch $@

.venv-spark35/installed: pyproject.toml constraints.txt
	$(OLD_PYTHON) -m venv $(@D)
	sed 's/^pyspark==.*/pyspark==3.5.10/' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable '.[dev]'
	@touch $@

.venv-peers/installed: constraints.txt
	$(OLD_PYTHON) -m venv $(@D)
	$(@D)/bin/pip $(PIP) gensim
	@touch $@

.venv-airflow/installed: deploy/airflow-requirements.txt
	$(AIRFLOW_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

include make/*.mk
