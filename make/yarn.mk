# The archive for --archives, and the tests on HDFS, YARN and a cluster in network namespaces.
ARCHIVE ?= dist/environment.tar.gz
HADOOP := 3.5.0
HADOOP_JARS := $(foreach part,api runtime minicluster,org.apache.hadoop:hadoop-client-$(part):$(HADOOP)) \
	$(foreach part,prov pkix util,org.bouncycastle:bc$(part)-jdk18on:1.82) \
	org.junit.jupiter:junit-jupiter-api:5.13.3 org.junit.platform:junit-platform-commons:1.13.3 \
	org.opentest4j:opentest4j:1.3.0

.PHONY: archive test-yarn ci-yarn test-namespaces ci-namespaces

# Without PySpark, since spark-submit gives the driver and the executors the cluster's own.
archive: wheel
	$(PYTHON) -m venv build/environment
	build/environment/bin/pip $(PIP) dist/spark_embed-*.whl optuna venv-pack
	build/environment/bin/pip $(PIP) --force-reinstall --no-deps dist/spark_embed-*.whl
	mkdir -p $(dir $(ARCHIVE))
	build/environment/bin/venv-pack --quiet --force --prefix build/environment --output $(ARCHIVE) \
		$(foreach unused,tests include pip setuptools,--exclude '*/$(unused)/*')

.servers/hadoop-$(HADOOP)/fetched:
	for jar in $(HADOOP_JARS); do \
		$(MAVEN) $(JARS_PLUGIN):copy -Dartifact=$$jar -DoutputDirectory=$(@D) || exit; \
	done
	@touch $@

test-yarn: java $(VENV)/installed-dev .servers/hadoop-$(HADOOP)/fetched
	$(MAKE) archive ARCHIVE=.servers/environment.tar
	$(BIN)/pytest -q tests/yarn

ci-yarn: java $(VENV)/installed-dev .servers/hadoop-$(HADOOP)/fetched
	$(BIN)/pytest -q tests/yarn -m ci

# These need root, and `ip` and `tc` from iproute2.
test-namespaces: java $(VENV)/installed-dev
	$(BIN)/pytest -q -rP tests/namespaces

ci-namespaces: java $(VENV)/installed-dev
	$(BIN)/pytest -q tests/namespaces -m ci
