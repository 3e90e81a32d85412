import math
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

from synthspec import validation
from synthspec.spec.gates import Gates
from synthspec.validation import copying
from synthspec.validation.figures import FIDELITY, RISK


def values(report):
    return {name: figure.value for name, figure in report.figures.items()}


def subsets(rows, sizes):
    return Counter(subset for row in rows for size in sizes for subset in combinations(sorted(row), size))


def discrepancy(wanted, got, scale, keys=None):
    return sum(abs(wanted[key] * scale - got[key]) for key in keys or wanted | got) / (wanted.total() * scale)


def rules_of(supports):
    return {
        (whole, item)
        for whole in supports
        for item in whole
        if 1 < len(whole) <= 4 and 2 * supports[whole] >= supports[tuple(other for other in whole if other != item)]
    }


@pytest.mark.parametrize(("size", "parts"), [(300, 1), (150, 1), (600, 4)])
def test_fidelity_matches_its_definitions(monkeypatch, report_on, baskets, size, parts):
    # With a small sample, the new frequent itemsets have to be found by passes over the parts.
    monkeypatch.setattr(validation, "MIN_SAMPLE", 100)
    source, output, scale = baskets(300, 0, 24, 3), baskets(size, 1, 26, 4), size / 300
    real, made = (subsets(rows, range(1, 9)) for rows in (source, output))
    frequent, found = (
        {s: n for s, n in side.items() if n >= least} for side, least in ((real, 12), (made, 12 * scale))
    )
    on_border = [
        s for s in found.keys() - frequent if all(part in frequent or not part for part in combinations(s, len(s) - 1))
    ]
    assert len(found.keys() - frequent) > len(on_border) > 0
    lengths, rows = ([Counter(map(key, side)) for side in (source, output)] for key in (len, frozenset))
    expected = {
        "frequency_accuracy": np.mean([min(n * scale, made[s]) / max(n * scale, made[s]) for s, n in frequent.items()]),
        "overall_accuracy": len(found.keys() & frequent) / len(found | frequent),
        "approximate_overall_accuracy": len(found.keys() & frequent) / (len(frequent) + len(on_border)),
        "spurious": len(found.keys() - frequent),
        "supports_missed": sum(abs(n * scale - made[s]) >= 1 for s, n in frequent.items()),
        "discrepancy": discrepancy(subsets(source, [1, 2]), subsets(output, [1, 2]), scale),
        "item_discrepancy": discrepancy(subsets(source, [1]), subsets(output, [1]), scale),
        "pair_discrepancy": discrepancy(subsets(source, [2]), subsets(output, [2]), scale),
        "transaction_discrepancy": discrepancy(*rows, scale, keys=rows[0]),
        "length_distance": discrepancy(*lengths, scale) / 2,
        "distinct_share": len(rows[1]) / size,
        "rule_accuracy": len(rules_of(frequent) & rules_of(found)) / len(rules_of(frequent) | rules_of(found)),
        "unique_rows_copied": sum(n for row, n in rows[1].items() if rows[0][row] == 1) / size,
    }
    measured = values(report_on(source, output, parts, support="4%"))
    assert {name: measured[name] for name in expected} == pytest.approx(expected)


def test_the_transaction_discrepancy_counts_the_source_transactions_only(report_on, toy):
    output = toy({"i1": 0, "i4": 0, "i1 i4": 180})
    measured = values(report_on(toy(), output, support=250))
    assert measured["transaction_discrepancy"] == pytest.approx(180 / 1000)
    assert measured["discrepancy"] == pytest.approx((80 + 100 + 180) / 3670)


def test_an_output_whose_mining_explodes_gets_a_bound_that_passes_no_gate(report_on, baskets):
    source = baskets(300, 0, 40)
    output = [[f"item{item}" for item in range(40)]] * 150 + source[150:]
    report = report_on(source, output, support="5%", validate={"min_overall_accuracy": 0.001})
    overall = report.figures["overall_accuracy"]
    assert overall.value == report.figures["approximate_overall_accuracy"].value > 0.001
    assert "bound" in overall.note
    assert "validate.min_overall_accuracy" in [promise.key for promise in report.missed]


def test_an_exact_output_is_not_mined_again(monkeypatch, report_on, baskets):
    monkeypatch.setattr("synthspec.validation.fidelity.without_border", None)
    assert report_on(baskets(300, 0), baskets(300, 0), support="5%").figures["overall_accuracy"].value == 1


def test_kappa_makes_the_bound_on_the_border_tight(report_on, baskets):
    facts = report_on(baskets(500, 0), baskets(500, 1), support="3%").mining
    bounds = facts.boundedness
    assert 1 < bounds.n_bar < bounds.n
    assert bounds.n - bounds.n_bar + bounds.n_bar**bounds.kappa == pytest.approx(facts.border)


def test_estimated_references_are_near_what_unseen_rows_score(monkeypatch, report_on, baskets):
    monkeypatch.setattr(copying, "MIN_QUERIES", 4000)
    figures = report_on(baskets(4000, 0), baskets(4000, 1), support="1%").figures
    for name in figures.keys() - {"spurious", "supports_missed", "rule_accuracy"}:
        assert figures[name].reference == pytest.approx(figures[name].value, rel=0.15, abs=0.02), name


def test_column_accuracy_is_one_less_the_total_variation(report_on, table):
    source, output = table(600, 0), table(300, 1)
    measured = values(report_on(source, output, support="10%"))
    for order in (1, 2, 3):
        crossed = (
            [Counter(zip(*(side[column] for column in chosen), strict=True)) for side in (source, output)]
            for chosen in combinations(source, order)
        )
        expected = 1 - np.mean([discrepancy(*sides, 0.5) for sides in crossed]) / 2
        assert measured[f"column_accuracy_{order}"] == pytest.approx(expected)


@pytest.mark.parametrize("size", [2, 3])
def test_minimal_uniques_match_brute_force(report_on, baskets, size):
    source, output = baskets(150, 0, 40, 3), baskets(150, 1, 40, 3)
    real, made = (subsets(rows, range(1, size + 1)) for rows in (source, output))
    uniques = [
        itemset
        for itemset, count in real.items()
        if count == 1 < len(itemset)
        and all(real[item,] >= 5 for item in itemset)
        and all(real[part] > 1 for part in combinations(itemset, len(itemset) - 1))
    ]
    report = report_on(source, output, validate={"unique_size": size})
    assert report.figures["uniques_reappearing"].value == pytest.approx(np.mean([s in made for s in uniques]))


def test_the_digest_follows_the_rows_and_not_the_parts_or_the_numbering(report_on, baskets):
    output = baskets(200, 1)
    digest = report_on(baskets(200, 0), output, privacy={"rare_items": 0}).digest
    assert report_on(baskets(90, 2), output, 3, privacy={"rare_items": 0}).digest == digest
    for edited in ([["item0", "item119"], *output[1:]], output[::-1]):
        assert report_on(baskets(200, 0), edited, privacy={"rare_items": 0}).digest != digest


def test_every_figure_can_be_a_gate_and_every_gate_has_a_figure():
    keys = {f"{'min' if figure.better == 'higher' else 'max'}_{figure.name}" for figure in FIDELITY + RISK}
    assert keys == {key for key in Gates.model_fields if key.startswith(("min_", "max_"))}


def test_tiny_and_degenerate_data_give_finite_figures(report_on):
    kinds = [[["a"]], [["a", "b"]] * 12, [["a"], ["b"], ["a", "b", "c"]], [["a"]] * 11 + [[]]]
    for source, output in product(kinds, [*kinds, [[]], [["z"]]]):
        for figure in report_on(source, output, privacy={"rare_items": 1}).figures.values():
            assert math.isfinite(figure.value + (figure.reference or 0)), (source, output, figure.name)
