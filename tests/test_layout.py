import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harm import RELEASED

import spark_embed

ROOT = Path(spark_embed.__file__).parent
LAYERS = ["cli", "ml", "tuning", "pipeline", "sources", "training", "model", "corpus", "engine"]
LAYERS += ["config.resolve", "storage", "kernels", "progress", "config", "errors", "terminal"]
WITHOUT_SPARK = ["storage", "kernels", "config", "corpus.text"]
WITHOUT_SPARK += [f"model.{name}" for name in ("query", "evaluate", "exchange", "report")]
CLASSIC = re.compile(r"\b(sparkContext|_jvm|_jsc|_jdf|_jsparkSession|(from|import) py4j)\b")
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in sorted(ROOT.rglob("*.py"))
    if path.parent != ROOT or not path.name.startswith("__")
}


def within(name, package):
    return f"{name}.".startswith(f"{package}.")


def layer(module):
    return min(number for number, package in enumerate(LAYERS) if within(module, package))


@cache
def imports(module):
    """Those inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def own_imports(module):
    return {other for other in MODULES if f"spark_embed.{other}" in imports(module)}


def test_imports_point_down():
    pairs = [(module, other) for module in MODULES for other in own_imports(module)]
    assert pairs and [pair for pair in pairs if layer(pair[1]) < layer(pair[0])] == []


def test_only_the_adapter_needs_a_classic_session():
    users = [module for module, path in MODULES.items() if CLASSIC.search(path.read_text())]
    assert users and [module for module in users if not within(module, "engine.classic")] == []


@pytest.mark.parametrize("package", WITHOUT_SPARK)
def test_a_package_imports_no_pyspark_even_through_others(package):
    reached = {module for module in MODULES if within(module, package)}
    while more := set().union(*map(own_imports, reached)) - reached:
        reached |= more
    assert reached
    assert [m for m in reached if any(within(name, "pyspark") for name in imports(m))] == []


def test_a_query_loads_neither_spark_nor_numba():
    program = (
        "import sys, spark_embed, spark_embed.cli.main;"
        "spark_embed.load(sys.argv[1]).neighbors('red');"
        "print({'pyspark', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, RELEASED / "skipgram"])
    assert printed == b"set()\n"
