import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import spark_embed

HOSTILE = [
    "</script><script>window.ran=1</script>",
    '"><img/src=x/onerror=window.ran=1>',
    "{{7*7}}",
]
HOSTILE += ["__proto__", "$x^$", "a&amp;b"]
QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking"
QUIET += " disable-component-update disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def search(browser, word):
    (box := browser.find_element(By.ID, "query")).clear()
    box.send_keys(word)
    return [button.text for button in browser.find_elements(By.CSS_SELECTOR, "#found button")]


def test_the_page_shows_the_run_and_finds_neighbours(browser, run, model, tmp_path):
    (pairs := tmp_path / "pairs").write_text("t1w1 t1w2 9\nt1w1 t2w2 1")
    arguments = "report", model.path, "--output", tmp_path / "r.html", "--similarity", pairs
    assert [run(*arguments)[0] for _ in range(2)] == [0, 2]
    browser.get((tmp_path / "r.html").as_uri())
    text = browser.find_element(By.TAG_NAME, "body").text
    for part in ("Time by stage", "Loss", "Word frequencies", "Spearman 1.000", "dim 20"):
        assert part in text
    expected = [word for word, _ in spark_embed.load(model).neighbors("t3w0")]
    assert [found.split()[0] for found in search(browser, "T3w0")] == expected
    assert len(browser.find_elements(By.CSS_SELECTOR, "#map .near")) == 11
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_words_stay_text(browser, tmp_path):
    rows = np.random.default_rng(0).normal(size=(len(HOSTILE), 3))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(HOSTILE, rows, strict=True))
    (tmp_path / "v").write_text("\n".join(lines))
    spark_embed.import_vectors(tmp_path / "v", tmp_path / "<b>m")
    browser.get(spark_embed.report(tmp_path / "<b>m", tmp_path / "r.html").as_uri())
    assert {found.rpartition(" ")[0] for found in search(browser, "__proto__")} == {*HOSTILE} - {
        "__proto__"
    }
    titles = browser.find_elements(By.CSS_SELECTOR, "#map title")
    assert [title.get_attribute("textContent") for title in titles] == HOSTILE
    assert browser.find_element(By.TAG_NAME, "h1").text == "<b>m"
    assert browser.execute_script("return window.ran") is None


def test_the_page_composes_an_unseen_word(browser, subword_model, tmp_path):
    browser.get(spark_embed.report(subword_model, tmp_path / "r.html").as_uri())
    vectors, found = spark_embed.load(subword_model), search(browser, "Größeheit")
    assert "Composed from" in browser.find_element(By.ID, "found").text and len(found) == 10
    for word, cosine in map(str.split, found):
        assert float(cosine) == pytest.approx(vectors.similarity(word, "größeheit"), abs=0.02)
    assert found[0].startswith("größe") and browser.get_log("browser") == []
