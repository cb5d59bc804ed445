import pytest

from vpa_cli.report.model import Balance, NodeEstimate, NodeShare, Pool, Prices, Report, Sized, Unsized
from vpa_cli.report.page import write_page

MARKUP = '</td></title><img src=x onerror="window.ran=1"><b>&amp;'


def amounts(cpu):
    return {"cpu": cpu, "memory": cpu * 2**20}


def balance(cpu):
    return Balance(2, amounts(cpu), amounts(cpu // 2), amounts(cpu // 2), amounts(0), cpu / 100)


def workload(name, cpu, nodes=2):
    shares = [NodeShare(f"{MARKUP}{each}", amounts(100), amounts(50 + each)) for each in range(nodes)]
    return Sized("shop", "DaemonSet", name, name, "Off", MARKUP, True, balance(cpu), shares)


@pytest.fixture
def page(browser, tmp_path):
    report = Report(
        MARKUP,
        "2026-01-01T00:00:00Z",
        Prices(0.04, 0.005),
        [workload("middle", 9000, nodes=5000), workload("big", 12_000), workload(MARKUP, 80)],
        balance(21_080),
        [Unsized("shop", MARKUP, "bare", 1, amounts(100))],
        NodeEstimate(MARKUP, [Pool(MARKUP, 3, amounts(4000), amounts(4000), 3, 2, 0)], "volumes"),
        [MARKUP],
    )
    write_page(report, tmp_path / "report.html")
    browser.send("/url", url=(tmp_path / "report.html").as_uri())
    return browser


def test_markup_in_a_label_is_shown_as_text(page):
    assert page.evaluate("[document.querySelectorAll('img, b').length, window.ran]") == [0, None]
    assert MARKUP in page.texts("td") and f"Nodes by {MARKUP}" in page.texts("h2")
    assert page.texts("svg title")[0].startswith(MARKUP)
    assert page.evaluate("document.title").endswith(MARKUP)


def test_it_loads_nothing_and_its_own_style_applies(page):
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    assert page.send("/se/log", type="browser") == []
    assert page.evaluate("getComputedStyle(document.querySelector('td.number')).textAlign") == "right"


def test_columns_sort_by_value_and_the_total_stays_last(page):
    def column(number):
        return page.evaluate(
            f"[...document.querySelector('table').rows].map(r => r.cells[{number}].textContent)"
        )

    page.click("//button[.='CPU']")
    assert column(4) == ["CPU", "12.00", "9.00", "0.08", "21.08"]
    page.click("//button[.='CPU']")
    assert column(4) == ["CPU", "0.08", "9.00", "12.00", "21.08"]
    page.click("//button[.='Workload']")
    assert column(1)[2:4] == ["DaemonSet/big", "DaemonSet/middle"]
    assert page.texts("[aria-sort]") == ["Workload"]


def test_a_chart_of_thousands_of_nodes_keeps_both_extremes(page):
    bars = "[...document.querySelector('svg').querySelectorAll('rect')]"
    heights = page.evaluate(f"{bars}.map(bar => bar.getBoundingClientRect().height)")
    assert len(heights) < 100 and heights == sorted(heights, reverse=True) and heights[-1] > 0
    tips = page.texts("section:first-child figure:first-of-type title")
    assert "target 5049m" in tips[0] and "target 50m" in tips[-1]
