"""Run whole processes one after another, and report time, memory and scores side by side."""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
from replay import EVENT_LOG, Log

import spark_embed
from spark_embed.config.fields import flag_name
from spark_embed.config.settings import TextSettings
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.model.evaluate import evaluation
from spark_embed.model.query.vectors import Vectors

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
PEERS = HERE.parent / ".venv-peers"  # gensim has no build for the default Python.
CONF = HERE.parent / "conf"
SUBMIT = "env", f"PYSPARK_PYTHON={sys.executable}", "SPARK_LOCAL_IP=127.0.0.1", BIN / "spark-submit"
_scratch = tempfile.TemporaryDirectory(prefix="spark-embed-benchmark-")
SCRATCH = Path(_scratch.name)
sys.path.append(str(HERE.parent / "tests"))  # for its standalone cluster


@dataclass
class Run:
    name: str
    output: Path
    seconds: float = 0.0
    peak_gb: float = 0.0  # resident, summed over all processes
    worker_gb: float = 0.0  # the largest Python process
    driver_gb: list[float] = field(default_factory=lambda: [0.0, 0.0])  # Python, Java
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def manifest(self) -> dict:
        return json.loads((self.output / "manifest.json").read_text())

    def vectors(self) -> Vectors:
        if self.output.is_dir():
            return spark_embed.load(self.output)
        saved = np.load(self.output)
        return Vectors(saved["words"].tolist(), saved["vectors"], Tokenizer(TextSettings()))

    def digest(self) -> str:
        return hashlib.sha256(self.vectors().matrix.tobytes()).hexdigest()[:12]


def _runs_java(process: psutil.Process) -> bool:
    return (process.as_dict(["exe"])["exe"] or "").endswith("/java")  # None for a zombie


def _watch_memory(
    pid: int, run: Run, done: threading.Event, cluster_pid: int | None, driver_limit: float
) -> None:
    def tree(root: int) -> list[tuple[psutil.Process, bool, float]]:
        members = [psutil.Process(root), *psutil.Process(root).children(True)]
        # A JVM's child shows its parent's memory, under a thread's name, until it runs its program.
        own = [p for p in members if p.name() == "java" or not _runs_java(p)]
        return [(p, p.name() == "java", p.memory_info().rss / 1e9) for p in own]

    while not done.wait(0.25 if cluster_pid else 0.5):
        with contextlib.suppress(psutil.Error):
            driver = tree(pid)
            sizes = driver + (tree(cluster_pid) if cluster_pid else [])
            run.peak_gb = max(run.peak_gb, sum(size for _, _, size in sizes))
            run.worker_gb = max([run.worker_gb, *(size for _, java, size in sizes if not java)])
            for process, java, size in driver:
                run.driver_gb[java] = max(run.driver_gb[java], size)
                if not java and size * 1e9 > driver_limit:
                    process.kill()


def measure(
    name: str,
    command: list,
    output: Path,
    env: dict | None = None,
    score: bool = True,
    cluster_pid: int | None = None,
    driver_limit: float = np.inf,
) -> Run:
    run, done, began = Run(name, output), threading.Event(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=env)
        watched = process.pid, run, done, cluster_pid, driver_limit
        threading.Thread(target=_watch_memory, args=watched).start()
        status = process.wait()
        run.seconds = time.perf_counter() - began
        done.set()
        if status:
            log.seek(0)
            sys.exit(f"{name} failed:\n{log.read()[-4000:]}")
    if score and driver_limit == np.inf:
        run.scores = scores(run.vectors())
    told = "".join(f", {key} {value:.3g}" for key, value in run.scores.items())
    memory = f"peak {run.peak_gb:.2f} GB, largest Python {run.worker_gb:.2f} GB"
    if cluster_pid:
        memory += ", the driver's Python {:.2f} GB and JVM {:.2f} GB".format(*run.driver_gb)
    print(f"{name}: {run.seconds:.2f} s, {memory}{told}", flush=True)
    return run


def datapath(name: str) -> str:
    """A file that comes with gensim."""
    for file in PEERS.glob(f"lib/*/site-packages/gensim/test/test_data/{name}"):
        return str(file)
    sys.exit("The benchmarks need gensim. Run `make peers`.")


def scores(vectors: Vectors) -> dict[str, float]:
    """On the Google analogies, WordSim-353 and SimLex-999, which ship with gensim."""
    return {
        "analogy": evaluation.analogies(vectors, Path(datapath("questions-words.txt")))["accuracy"],
        "wordsim": evaluation.similarity(vectors, Path(datapath("wordsim353.tsv")))["spearman"],
        "simlex": evaluation.similarity(vectors, Path(datapath("simlex999.txt")))["spearman"],
    }


def flags_of(options: dict) -> list:
    pairs = ((flag_name(key), value) for key, value in options.items())
    return [x for pair in pairs for x in (pair[:1] if pair[1] is True else pair)]


def _stage(name: str, launcher: list, stage: str, corpus: Path, options: dict) -> Run:
    how = {
        key: options.pop(key) for key in ("env", "cluster_pid", "driver_limit") if key in options
    }
    score = options.pop("score", stage == "train")
    output = Path(tempfile.mkdtemp(dir=SCRATCH)) / "output"
    command = [*launcher, corpus, "--output", output, *flags_of(options)]
    return measure(name, command, output, score=score, **how)


def ours(name: str, corpus: Path, stage="train", **options) -> Run:
    return _stage(name, [BIN / "spark-embed", stage], stage, corpus, options)


def submitted(name: str, corpus: Path, job="train", spark=(), **options) -> Run:
    """Through spark-submit, with standalone.conf if `spark` has a master, or else local.conf."""
    conf = CONF / ("standalone.conf" if "--master" in spark else "local.conf")
    launcher = [*SUBMIT, "--properties-file", conf, *spark]
    return _stage(name, [*launcher, HERE.parent / f"jobs/{job}.py"], job, corpus, options)


def logged(corpus: Path, tasks: int, job="train", **options) -> tuple[Run, Log]:
    """With the tasks of a larger cluster. The heap stands for that of all its executors."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    conf = {f"eventLog.{name}": value for name, value in (EVENT_LOG | {"dir": folder}).items()}
    conf |= {"embed.tasks": tasks, "default.parallelism": tasks, "driver.memory": "12g"}
    flags = [x for name, value in conf.items() for x in ("--conf", f"spark.{name}={value}")]
    run = submitted(f"{job} with tasks for {tasks} cores", corpus, job, flags, **options)
    log = Log(file := next(folder.iterdir()))
    if kept := os.environ.get("EVENT_LOGS"):
        shutil.copy(file, Path(kept) / f"{corpus.stem}-{options.get('method', job)}-{tasks}")
    print(
        f"  simulated: {log.seconds(run.seconds, tasks):.1f} s; {log.moved / 1e9:.2f} GB moved; "
        f"{len(log.jobs)} jobs, and {run.seconds - log.job_seconds:.1f} s outside them",
        flush=True,
    )
    return run, log


def through(interface: str, corpus: Path, tuned=False, **options) -> Run:
    """Through `function` or `ml`. `tuned` runs the script by spark-submit, with local.conf."""
    output = Path(tempfile.mkdtemp(dir=SCRATCH)) / "output"
    launcher = [*SUBMIT, "--properties-file", CONF / "local.conf"] if tuned else [sys.executable]
    arguments = corpus, output, json.dumps({"interface": interface, **options})
    command = [*launcher, HERE / "peers/through_python.py", *arguments]
    name = interface + ", local.conf" * tuned
    return measure(name, command, output / "model" if interface == "ml" else output)


def on_standalone(corpus: Path, *conf: str, **options) -> Run:
    """On a cluster that is up already, and has run nothing."""
    with cluster() as (url, pid):
        flags = "--master", url, *(x for setting in conf for x in ("--conf", setting))
        name = ", ".join(["standalone", *conf])
        return submitted(name, corpus, spark=flags, cluster_pid=pid, **options)


@contextlib.contextmanager
def cluster():
    """The URL and the process of a master with two workers of one core."""
    from standalone import standalone

    with standalone(tempfile.mkdtemp(dir=SCRATCH)) as running:
        yield running.url, running.process.pid


def peer(name: str, script: str, corpus: Path, score=True, **options) -> Run:
    """A script in peers/, which saves `words` and `vectors` in an .npz file."""
    output = Path(tempfile.mkdtemp(dir=SCRATCH)) / "vectors.npz"
    python = PEERS / "bin/python" if script.startswith(("gensim", "pecanpy")) else sys.executable
    command = [python, HERE / "peers" / script, corpus, output, json.dumps(options)]
    return measure(name, command, output, score=score)


def compare(mine: Run, theirs: Run) -> None:
    print(
        f"  {mine.name}: {theirs.seconds / mine.seconds:.2f}x as fast as {theirs.name}", flush=True
    )


def repeated(corpus: Path, times: int) -> Path:
    path, text = SCRATCH / f"times-{times}.txt", corpus.read_bytes()
    with path.open("wb") as file:
        for _ in range(times):
            file.write(text)
    return path


def main(description: str, *functions) -> None:
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.corpus)
