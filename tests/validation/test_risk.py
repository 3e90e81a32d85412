from itertools import combinations

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from synthspec import pipeline
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.mining.limits import Limits
from synthspec.models.model import Trace
from synthspec.spec.load import load
from synthspec.validation import copying

SAMPLED = {"backend": "mixture", "support": "10%"}
COPIES, NEAR_COPIES = "validate.copies", "validate.near_copies"


def missed(report):
    return [promise.key for promise in report.missed]


def replaced(rows, items=120):
    """Each row with one item changed."""
    rng = np.random.default_rng(0)
    return [[*row[:-1], rng.choice([f"item{k}" for k in range(items) if f"item{k}" not in row])] for row in rows]


@pytest.mark.parametrize("mean_length", [2, 5])
@pytest.mark.parametrize("size", [300, 2000, 12_000])
def test_copies_fail_and_unseen_rows_pass_at_any_size(report_on, baskets, size, mean_length):
    source = baskets(2000, 0, mean_length=mean_length)
    assert COPIES in missed(report_on(source, (source * 6)[:size], **SAMPLED))
    assert NEAR_COPIES in missed(report_on(source, (replaced(source) * 6)[:size], **SAMPLED))
    assert report_on(source, baskets(size, 1, mean_length=mean_length), **SAMPLED).passed


def test_a_leak_is_found_among_honest_rows(report_on, baskets):
    source = baskets(2000, 0)
    assert COPIES in missed(report_on(source, source[:200] + baskets(1800, 1), **SAMPLED))
    assert COPIES in missed(report_on(source, source + baskets(30_000, 1), 3, **SAMPLED))


def test_a_table_with_one_column_changed_in_each_row_fails(report_on, table):
    source = table(1500, 0)
    changed = {
        name: [f"v{(int(value[1]) + (row % 8 == column)) % 9}" for row, value in enumerate(values)]
        for column, (name, values) in enumerate(source.items())
    }
    assert missed(report_on(source, source, **SAMPLED)) == [COPIES, NEAR_COPIES]
    assert missed(report_on(source, changed, **SAMPLED)) == [NEAR_COPIES]
    assert report_on(source, table(1500, 1), **SAMPLED).passed


@pytest.mark.parametrize("size", [1, 5, 20, 60, 200])
def test_unseen_rows_pass_on_small_sources(report_on, baskets, size):
    for seed in range(8):
        source, output = (baskets(size, 2 * seed + side, items=9 + 4 * seed) for side in (0, 1))
        assert report_on(source, output, backend="mixture").passed


def test_matches_that_any_output_would_make_are_not_copying(report_on):
    every_triple = [list(triple) for triple in combinations("abcdefghijkl", 3)]
    rng = np.random.default_rng(0)
    output = [every_triple[number] for number in rng.integers(len(every_triple), size=len(every_triple))]
    report = report_on(every_triple, output, **SAMPLED)
    assert (report.figures["unique_rows_copied"].value, report.passed) == (1, True)


def test_a_source_cleared_of_duplicates_may_have_its_likely_rows_repeated(report_on):
    def draw(seed):
        choices = np.random.default_rng(seed).random((2000, 20)) < 0.15
        return [tuple(f"{'ab'[int(choice)]}{column}" for column, choice in enumerate(row)) for row in choices]

    source = [list(row) for row in dict.fromkeys(draw(0))]
    likely = [list(row) for row in draw(1) if sum(item[0] == "b" for item in row) <= 3][: len(source)]
    report = report_on(source, likely, **SAMPLED, max_itemset_size=2)
    assert report.passed
    copied = report.figures["unique_rows_copied"]
    assert copied.value > 0.3 and not copied.is_far_off and "chance" in copied.note
    assert COPIES in missed(report_on(source, source, **SAMPLED, max_itemset_size=2))


def test_a_copy_of_distinct_likely_rows_fails(report_on):
    source = [list(row) for row in combinations("abcdefghijklmn", 4)][::3]
    assert COPIES in missed(report_on(source, source, **SAMPLED))


def test_many_copies_of_one_row_are_one_hit(report_on, baskets):
    source = baskets(1000, 0)
    assert report_on(source, [max(source, key=len)] * 1000, backend="mixture", support="10%", max_itemset_size=2).passed


@pytest.mark.parametrize(
    "spec", [{"constraints": {"duplicates_within": "5%"}}, {"validate": {"copies": False, "near_copies": False}}]
)
def test_gates_that_are_off_still_report_what_they_found(report_on, baskets, spec):
    report = report_on(baskets(500, 0), baskets(500, 0), **SAMPLED, **spec)
    assert report.passed
    assert [promise.key for promise in report.promises if not promise.met] == [COPIES, NEAR_COPIES]


@pytest.fixture
def with_holdout(tmp_path, report_on, baskets):
    holdout = tmp_path / "holdout.csv"
    holdout.write_text("".join(",".join(row) + "\n" for row in baskets(600, 9, items=60)))
    return lambda output, **gates: report_on(
        baskets(600, 0, items=60), output, source={"holdout": str(holdout)}, validate=gates, **SAMPLED
    )


def test_a_holdout_exposes_a_copy(with_holdout, baskets):
    report = with_holdout(baskets(600, 0, items=60), detection=False, max_singling_out=0.1, max_nearer_source=0.6)
    figures = report.figures
    assert figures["singling_out"].interval[0] > 0.95
    assert figures["nearer_source"].value > 0.8
    assert figures["near_copies_of_source"].value == 1 > 0.2 > figures["near_copies_of_holdout"].value
    assert missed(report) == [COPIES, NEAR_COPIES, "validate.max_nearer_source", "validate.max_singling_out"]


def test_unseen_rows_score_like_the_holdout(with_holdout, baskets):
    figures = with_holdout(baskets(600, 1, items=60)).figures
    assert figures["singling_out"].interval[0] == 0
    assert figures["nearer_source"].interval[0] < 0.5 < figures["nearer_source"].interval[1]
    assert figures["detection_auc"].value == pytest.approx(0.5, abs=0.06)


def test_the_holdout_is_the_reference(with_holdout, baskets):
    for figure in with_holdout(baskets(600, 9, items=60), detection=False).fidelity:
        assert figure.value == pytest.approx(figure.reference), figure.name


def test_a_classifier_detects_rows_of_another_kind(with_holdout, baskets):
    assert with_holdout(baskets(600, 1, items=30)).figures["detection_auc"].value > 0.7


def test_the_classifier_keeps_to_one_thread(with_holdout, baskets, monkeypatch):
    def scores(*arguments, **options):
        threads.extend(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")
        return np.array([0.5])

    threads = []
    monkeypatch.setattr("sklearn.model_selection.cross_val_score", scores)
    with threadpool_limits(2, "openmp"):
        with_holdout(baskets(600, 1))
    assert set(threads) == {1}


def test_too_many_minimal_uniques_are_refused_with_the_key_to_lower(report_on, baskets, monkeypatch):
    monkeypatch.setattr("synthspec.mining.rare.MAX_LIMITS", Limits(frequent=10, listed=10, tried=10))
    with pytest.raises(SpecError, match=r"Lower validate\.unique_size"):
        report_on(baskets(200, 0), baskets(200, 1), validate={"unique_size": 3})


def test_dealing_dense_rows_again_keeps_their_lengths():
    cells = np.random.default_rng(0).random((300, 10)) < np.linspace(0.4, 0.85, 10)
    rows = Transactions.over(Catalog.of("abcdefghij"), Itemsets.from_cells(*np.nonzero(cells), 300))
    dealt = copying.reshuffle(rows, np.random.default_rng(1))
    assert len(dealt.items) > 0.99 * len(rows.items)
    assert (dealt.hashes == rows.hashes).mean() < 0.15


def test_exact_supports_over_a_few_items_are_no_false_alarm(shared, tmp_path):
    spec = load(shared / "cases" / "near-copy-false-alarm" / "s.yaml").writing_to(tmp_path)
    assert pipeline.run(spec).report.passed


@pytest.mark.parametrize("name", ["mushrooms.csv", "chess.dat"])
def test_a_copy_of_a_dense_table_fails(shared, name):
    spec = load({"source": {"path": str(shared / "data" / name)}, "support": "95%"})
    problem = pipeline.prepare(spec)
    report = problem.report_on([problem.source.rows], [], Trace())
    assert COPIES in missed(report)


def test_minimal_uniques_that_chance_explains_are_not_far_off_but_copied_ones_are(report_on):
    rng = np.random.default_rng(0)
    templates = [rng.choice(400, 12, replace=False).tolist() for _ in range(150)]
    source = [[f"i{item}" for item in {*templates[k], rng.integers(400)}] for k in rng.integers(150, size=1500)]
    unrelated = [[f"i{item}" for item in rng.choice(400, 13, replace=False)] for _ in source]
    by_chance, copied = (report_on(source, rows).figures["uniques_reappearing"] for rows in (unrelated, source))
    assert by_chance.value > 2 * by_chance.reference
    assert (by_chance.is_far_off, copied.is_far_off) == (False, True)
