# One image for the master, the workers and the driver; the target `airflow` adds Airflow to it.
FROM python:3.15-slim-trixie AS spark

RUN apt-get update \
 && apt-get install --yes --no-install-recommends openjdk-25-jre-headless procps \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 spark \
 && install --directory --owner spark /data

WORKDIR /opt/spark-embed
COPY pyproject.toml constraints.txt README.md ./
COPY spark_embed spark_embed
RUN python -m venv venv && venv/bin/pip install --no-cache-dir --constraint constraints.txt .
COPY conf conf
COPY deploy deploy
COPY jobs jobs

ENV PATH=/opt/spark-embed/venv/bin:/opt/spark-embed/deploy:$PATH \
    PYSPARK_PYTHON=/opt/spark-embed/venv/bin/python
USER spark
WORKDIR /data

FROM spark AS airflow

USER root
# Airflow has no release for this Python, so it runs on Debian's.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && /usr/bin/python3 -m venv /opt/airflow \
 && /opt/airflow/bin/pip install --no-cache-dir \
    --requirement /opt/spark-embed/deploy/airflow-requirements.txt
# Last on the path, so that spark-submit stays the one that has this package.
ENV PATH=$PATH:/opt/airflow/bin
USER spark
