from dataclasses import replace

import numpy as np
import pytest

from synthspec.models.model import Curve, Latent, Trace
from synthspec.validation.report import OwnerNotes


def shareable(report):
    return repr(replace(report, owner=OwnerNotes()))


def test_the_toy_is_plotted_as_the_paper_lists_it(report_on, toy):
    plots = report_on(toy(), toy({"i1 i3": 0, "i1": 160}), support=250).plots
    supports = dict(
        zip(plots.supports.labels, zip(plots.supports.source, plots.supports.synthetic, strict=True), strict=True)
    )
    assert (len(supports), supports["{i1, i3}"], supports["{i2, i3}"]) == (10, (0.38, 0.32), (0.18, 0.18))
    assert (plots.item_frequencies.labels, plots.item_frequencies.source) == (
        ("i1", "i2", "i4", "i3"),
        (0.64, 0.55, 0.5, 0.45),
    )
    assert (plots.lengths.source, plots.lengths.synthetic) == ((0.25, 0.36, 0.39), (0.31, 0.3, 0.39))
    assert dict(zip(plots.duplicates.labels, plots.duplicates.source, strict=True))["200+"] == 0.21
    assert plots.pair_lift.source[plots.pair_lift.labels.index("{i1, i3}")] == pytest.approx(0.38 / 0.64 / 0.45)


def test_rules_are_kept_lost_and_invented(report_on):
    source = [["a", "b"]] * 10 + [["c", "d"]] * 10 + [["e"], ["f"]] * 10 + [["e", "f"]] * 5
    output = [["a", "b"]] * 10 + [["c"], ["d"]] * 10 + [["e", "f"]] * 15
    rules = report_on(source, output, support=10).plots.rules
    assert (rules.kept, rules.lost, rules.invented) == (2, 2, 2)
    fates = {rule.label: (rule.fate, rule.source, rule.synthetic) for rule in rules.examples}
    assert (fates["{c} → d"], fates["{e} → f"]) == (("lost", 1, 0), ("invented", 1 / 3, 1))


def test_a_table_gets_a_view_of_each_column(report_on, table):
    source = table(600, 0)
    views = report_on(source, table(600, 1), support="10%").plots.columns
    assert [view.title for view in views] == list(source)
    assert dict(zip(views[2].labels, views[2].source, strict=True))["v3"] == source["c2"].count("v3") / 600


def test_nothing_rare_suppressed_or_forbidden_is_shareable(report_on, baskets):
    source = [*baskets(500, 0), *[["caviar", "item0"]] * 4, *[["poison", "item0"]] * 60, *[["item7", "item9"]] * 60]
    rules = {"forbid": [["poison"], ["item0", "item1"]], "suppress": [["item7", "item9"], ["caviar", "item0"]]}
    open_report = shareable(report_on(source, source, support=10, privacy={"rare_items": 0}))
    trace = Trace(infeasible=True, conflict=("the conflict",))
    report = report_on(source, source[1:], trace=trace, support=10, constraints=rules)
    for secret in ("poison", "{item0, item1}", "{item7, item9}"):
        assert secret in open_report
        assert secret not in shareable(report)
    assert report.owner.conflict == ("the conflict",)
    assert "the conflict" not in shareable(report)
    assert "caviar" not in repr(report)


def test_no_bar_stands_for_one_record(report_on, baskets):
    source = [*baskets(400, 0, mean_length=3), [f"item{item}" for item in range(77)]]
    plots = report_on(source, baskets(400, 1), support="5%").plots
    for plot in (plots.lengths, plots.duplicates, plots.item_frequencies, plots.supports):
        assert all(round(share * 401) >= 5 for share in plot.source if share)
    assert [sum(plots.lengths.source), sum(plots.lengths.synthetic)] == pytest.approx([1, 1])
    assert "77" not in " ".join(plots.lengths.labels)


def test_plots_are_capped_and_keep_the_worst_miss(report_on, baskets):
    source = baskets(3000, 0, mean_length=8)
    output = [[item for item in row if item != "item90"] for row in source]
    steps = tuple(map(float, range(5000)))
    trace = Trace((Curve("loss", "step", "loss", steps, steps),), Latent(np.zeros((5000, 2)), np.zeros(5000, np.int64)))
    report = report_on(source, output, trace=trace, support=20)
    plots = report.plots
    assert report.mining.frequent > 1500 >= len(plots.supports.labels)
    assert "{item90}" in plots.supports.labels
    assert (len(plots.pair_lift.labels), len(plots.item_frequencies.labels), len(plots.latent.points)) == (
        800,
        40,
        1500,
    )
    assert (len(plots.curves[0].x), plots.curves[0].y[-1]) == (300, 4999)
