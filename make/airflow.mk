.PHONY: test-airflow test-compose ci-airflow

COMPOSE := .servers/compose/bin/docker-compose

# The DAG under a real scheduler.
test-airflow: java $(VENV)/installed-dev .venv-airflow/installed
	$(BIN)/pytest -q tests/deployment/test_airflow*.py

# The Dockerfile's steps and the compose file's services, without a Docker engine. It takes root.
test-compose: $(VENV)/installed-dev $(COMPOSE)
	command -v debootstrap >/dev/null && command -v ip >/dev/null || \
		{ apt-get update -qq && apt-get install -y -qq debootstrap iproute2; }
	$(BIN)/pytest -q tests/deployment/test_compose.py

ci-airflow: java $(VENV)/installed-dev .venv-airflow/installed $(COMPOSE)
	$(BIN)/pytest -q -m ci tests/deployment

$(COMPOSE):
	micromamba create --quiet --yes --prefix $(CURDIR)/.servers/compose --channel conda-forge docker-compose
