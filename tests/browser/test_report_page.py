from datetime import date

import pytest
from msgspec.structs import replace

from tests.unit.test_ledger import DAY
from vpa_cli.prices import Prices
from vpa_cli.report.actions import top_actions
from vpa_cli.report.ledger import LedgerReader
from vpa_cli.report.model import (
    Balance,
    Blocker,
    NodeChoice,
    NodeCount,
    NodeEstimate,
    NodeShare,
    NodeVerdict,
    Pool,
    Report,
    Sized,
    Subtotal,
    Unsized,
)
from vpa_cli.report.page import write_page
from vpa_cli.report.usage import Usage
from vpa_common.api.ledger import LedgerPool, Total

MARKUP = '</td></title><img src=x onerror="window.ran=1"><b>&amp;'
TAB = "\ue004"
ENTER = "\ue007"
WORKLOADS = "document.querySelector('[aria-label=\"Workloads with a VPA\"]')"


def amounts(cpu):
    return {"cpu": cpu, "memory": cpu * 2**20}


def balance(cpu):
    half = amounts(cpu // 2)
    left = cpu / 100
    return Balance(2, amounts(cpu), half, half, amounts(0), left, amounts(cpu * 4), cpu * 0.06, half, left)


def workload(name, cpu, nodes=2, namespace="shop", scope=MARKUP):
    shares = [NodeShare(f"{MARKUP}{each}", amounts(100), amounts(50 + each)) for each in range(nodes)]
    return Sized(namespace, "DaemonSet", name, name, "Off", scope, True, balance(cpu), shares, namespace)


def usage(container):
    histogram = [(100, 0.7), (200, 0.299), (450, 0.001)]
    return [Usage(container, "cpu", 500, 1000, 250, histogram, 3 * 86400)] * 2


def show(browser, folder, workloads, container, **rest):
    unsized = [Unsized("shop", container, "bare", 1, amounts(100))]
    report = Report(
        taken_at="2026-01-01T00:00:00Z",
        prices=Prices(0.04, 0.005),
        workloads=workloads,
        total=balance(21_080),
        without_vpa=unsized,
        actions=top_actions(workloads, unsized),
        **rest,
    )
    write_page(
        report, {(each.namespace, each.vpa): usage(container) for each in workloads}, folder / "r.html"
    )
    browser.resize(1400, 900)
    browser.send("/url", url=(folder / "r.html").as_uri())
    return browser


@pytest.fixture
def page(browser, tmp_path):
    workloads = [workload("middle", 9000, nodes=5000), workload("big", 12_000), workload(MARKUP, 80)]
    choice = NodeChoice([NodeCount(MARKUP, 2)], 1, 730, 0)
    pool = Pool(MARKUP, 3, amounts(4000), amounts(4000), 3, 2, 0, 900, [choice])
    estimate = NodeEstimate(MARKUP, [pool], "volumes")
    return show(
        browser, tmp_path, workloads, MARKUP, namespace=MARKUP, node_estimate=estimate, notes=[MARKUP]
    )


@pytest.fixture
def fleet(browser, tmp_path):
    workloads = [
        workload(f"service-{number}", 5000 - number, namespace=f"team-{number % 40:02}", scope=None)
        for number in range(2000)
    ]
    subtotals = [Subtotal(f"team-{number:02}", 50, balance(9000)) for number in range(40)]
    rest = {"namespace": None, "node_estimate": None, "notes": [], "subtotals": subtotals}
    return show(browser, tmp_path, workloads, "main", **rest)


def column(page, number):
    """The cells that can be seen."""
    rows = f"[...{WORKLOADS}.querySelectorAll('tr')].filter(row => row.checkVisibility())"
    return page.evaluate(f"{rows}.map(row => row.cells[{number}].textContent)")


def test_markup_in_a_label_is_shown_as_text(page):
    assert page.evaluate("[document.querySelectorAll('img, b').length, window.ran]") == [0, None]
    assert MARKUP in page.texts("td") and f"Nodes by {MARKUP}" in page.texts("h2")
    assert page.texts("svg title")[0].startswith(MARKUP)
    assert page.evaluate("document.title").endswith(MARKUP)


def test_it_loads_nothing_and_its_own_style_applies(page):
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    assert page.send("/se/log", type="browser") == []
    assert page.evaluate("getComputedStyle(document.querySelector('td.number')).textAlign") == "right"


def test_the_headline_gives_what_was_saved_as_a_share(page):
    assert page.texts("dd")[:2] == [
        "63.24 cores, 61.76Gi",
        "1,264.80 a month, 75% and 75% of the original size",
    ]


def test_columns_sort_by_value_and_the_total_stays_last(page):
    heading = "//*[@aria-label='Workloads with a VPA']//button[.='{}']".format
    page.click(heading("CPU"))
    assert column(page, 4) == ["CPU", "12.00", "9.00", "0.08", "21.08"]
    page.click(heading("CPU"))
    assert column(page, 4) == ["CPU", "0.08", "9.00", "12.00", "21.08"]
    page.click(heading("Workload"))
    assert column(page, 1)[2:4] == ["DaemonSet/big", "DaemonSet/middle"]
    assert page.texts("[aria-sort]") == ["Workload"]


def test_a_chart_of_thousands_of_nodes_keeps_both_extremes(page):
    chart = "document.querySelector('svg[role=img]')"
    heights = page.evaluate(
        f"[...{chart}.querySelectorAll('rect')].map(e => e.getBoundingClientRect().height)"
    )
    assert len(heights) < 100 and heights == sorted(heights, reverse=True) and heights[-1] > 0
    tips = page.evaluate(f"[...{chart}.querySelectorAll('title')].map(e => e.textContent)")
    assert "target 5049m" in tips[0] and "target 50m" in tips[-1]


def test_usage_is_drawn_to_the_scale_of_request_and_limit(page):
    boxes = "[...document.querySelector('svg.usage').children].map(e => e.getBBox()).map(b => b.x + b.width)"
    used, request, target, limit = page.evaluate(boxes)
    assert target < used < request and limit == pytest.approx(2 * request, abs=0.2)


def test_two_thousand_workloads_can_be_filtered_paged_and_sorted_by_keyboard(fleet):
    def tab_to(selector):
        for _ in range(60):
            fleet.press(TAB)
            if fleet.evaluate("document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    assert len(fleet.texts("#actions li")) == 10 and len(column(fleet, 0)) == 17
    tab_to("#filter")
    fleet.press(*"TEAM-07 daemon")
    assert fleet.texts("#matches") == ["50 workloads"]
    assert set(column(fleet, 0)[1:]) == {"team-07"}
    assert {text.partition("/")[0] for text in fleet.texts("article:not([hidden]) h3")} == {"team-07"}
    tab_to("[data-counts] th.number:nth-child(5) button")
    fleet.press(ENTER, ENTER)
    assert column(fleet, 1)[1] == "DaemonSet/service-1967"
    tab_to("[data-counts] .more")
    fleet.press(ENTER)
    assert len(column(fleet, 0)) == 51 and fleet.evaluate(f"document.activeElement === {WORKLOADS}")


def test_on_a_phone_only_the_tables_scroll_sideways(fleet):
    fleet.resize(360, 740)
    assert fleet.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [360, 360]
    assert fleet.evaluate(f"{WORKLOADS}.scrollWidth") > 360


@pytest.fixture
def bill(browser, tmp_path):
    """A month in which 12 nodes become 8, with no data on the 11th and 12th, and no usage on the 20th."""
    days = [
        replace(
            DAY,
            date=f"2026-03-{number:02}",
            seconds=86_400,
            usage_seconds=0 if number == 20 else 86_400,
            pools=[LedgerPool(MARKUP, nodes := 12 if number < 15 else 8, Total(nodes * 4000, nodes * 2**34))],
        )
        for number in range(1, 31)
        if number not in (11, 12)
    ]
    ledger = LedgerReader("", Prices(0.04, 0.005)).ledger(days, date(2026, 3, 1), date(2026, 3, 30))
    blocker = Blocker("DisruptionBudget", f"pod {MARKUP} is under a budget", "Add a replica.", "db-0", "shop")
    nodes = [
        NodeVerdict(MARKUP, "general", True, [], True, 175.2),
        NodeVerdict("b", "general", False, [blocker]),
    ]
    estimate = NodeEstimate("pool", [], "rollouts", nodes)
    rest = {"namespace": None, "node_estimate": estimate, "notes": [], "ledger": ledger}
    return show(browser, tmp_path, [workload("web", 9000)], "main", **rest)


def test_the_first_screen_gives_nodes_and_money_over_time_and_what_to_do_next(bill):
    assert bill.texts("h2")[:2] == ["Nodes and money", "What to do next"]
    assert bill.texts(".answer") == [
        "Nodes went from 12 on 2026-03-01 to 8 on 2026-03-30, which costs 700.80 a month less.",
        "On 2026-03-30, requests averaged 10.00 cores below and 20.00Gi below their original size, "
        "a saving of 365.00 a month.",
        "1 of 2 nodes can go now (175.20 a month).",
    ]
    first, second, *_ = bill.texts("#actions li")
    assert f"1 node can go together: {MARKUP}" in first and "DisruptionBudget keeps 1 node" in second
    assert bill.evaluate("document.querySelector('#actions').getBoundingClientRect().bottom < innerHeight")
    assert bill.evaluate("document.querySelectorAll('img, b').length") == 0
    bill.resize(360, 740)
    assert bill.evaluate("document.documentElement.scrollWidth") == 360


def test_a_day_with_no_data_breaks_the_line_and_never_touches_zero(bill):
    def line(name):
        return bill.evaluate(
            "(path => [path.getAttribute('d').split('M').length - 1, path.getBBox().height])"
            f"(document.querySelector('.trends path.{name}'))"
        )

    assert line("nodes") == [2, pytest.approx(110 / 3, abs=0.1)]
    assert line("used") == [3, 0]
