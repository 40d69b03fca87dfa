"""From Spark 4.1, Python and Java talk through sockets that are files."""

import os
import subprocess
import tempfile

import pyspark
import pytest
from standalone import BIN, ENV, ROOT

JOB = """
import os
from spark_embed.engine.classic import session
spark = session.start()
spark.range(1).mapInArrow(lambda batches: batches, "id long").collect()
assert os.listdir(spark.conf.get("spark.python.unix.domain.socket.dir"))
"""


@pytest.mark.skipif(pyspark.__version__ < "4.1", reason="Older releases use TCP.")
def test_a_job_leaves_no_socket(tmp_path):
    (job := tmp_path / "job.py").write_text(JOB)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's name must be short.
        flags = ["--properties-file", ROOT / "conf/local.conf"]
        flags += ["--conf", f"spark.python.unix.domain.socket.dir={folder}"]
        subprocess.run([BIN / "spark-submit", *flags, job], env=ENV, check=True)
        assert os.listdir(folder) == []
