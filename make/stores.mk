# Object stores and tables, against SeaweedFS and the connectors in tests/stores/pom.xml.
.PHONY: test-stores ci-stores test-s3 test-tables

STORES := $(CURDIR)/.servers
IN_SPARK := com.fasterxml,org.slf4j,org.scala-lang,org.apache.parquet,org.apache.logging,org.roaringbitmap
STORES_MARK ?= slow
# The jars' folder, the environment, and the tests. Each set of jars needs a JVM of its own.
with_jars = CONNECTOR_JARS=$(STORES)/$(1) PATH=$(STORES)/seaweedfs/bin:$$PATH \
	$(2)/bin/pytest -q -rP -m '$(STORES_MARK)' tests/stores/$(3)

test-stores: test-s3 test-tables

test-s3: test-s3-spark4 test-s3-spark35
test-tables: test-tables-spark41 test-tables-spark35

ci-stores:
	$(MAKE) test-s3-spark35 test-tables-spark35 STORES_MARK='slow and ci'

.PHONY: test-s3-spark4 test-s3-spark35 test-tables-spark41 test-tables-spark35

test-s3-spark4: java $(VENV)/installed-dev $(STORES)/s3-spark4/jars $(STORES)/seaweedfs/bin/weed
	$(call with_jars,s3-spark4,$(VENV),test_s3.py)

test-s3-spark35: java .venv-spark35/installed $(STORES)/s3-spark35/jars $(STORES)/seaweedfs/bin/weed
	$(ON_OLD_JAVA) $(call with_jars,s3-spark35,.venv-spark35,test_s3.py)

# Iceberg and Delta have no runtime for the newest Spark, so this one goes first on the path.
test-tables-spark41: java .venv-spark35/installed $(STORES)/tables-spark41/jars $(STORES)/spark41/pyspark
	PYTHONPATH=$(STORES)/spark41:$(CURDIR) SPARK_HOME=$(STORES)/spark41/pyspark \
		$(ON_OLD_JAVA) $(call with_jars,tables-spark41,.venv-spark35,test_tables.py)

test-tables-spark35: java .venv-spark35/installed $(STORES)/tables-spark35/jars
	$(ON_OLD_JAVA) $(call with_jars,tables-spark35,.venv-spark35,test_tables.py)

$(STORES)/spark41/pyspark: | .venv-spark35/installed
	.venv-spark35/bin/pip install --quiet --no-compile --target $(@D) pyspark==4.1.4

$(STORES)/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(STORES)/seaweedfs --channel conda-forge seaweedfs

$(addprefix $(STORES)/,s3-spark4/jars s3-spark35/jars tables-spark41/jars tables-spark35/jars): tests/stores/pom.xml
	rm -rf $(@D)
	$(MAVEN) --file $< --activate-profiles $(notdir $(@D)) $(JARS_PLUGIN):copy-dependencies \
		-DincludeScope=runtime -DexcludeGroupIds=$(IN_SPARK) -DoutputDirectory=$(@D)
	@touch $@
