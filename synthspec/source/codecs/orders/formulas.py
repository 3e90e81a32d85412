"""Columns that are computed from others, such as the total of a line or of an order: finding and evaluating them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from synthspec.core.itemsets import Counts, Floats
from synthspec.spec.orders import Level, Term

MAX_OPERANDS = 8
MAX_SAMPLE = 200
MIN_VALUES = 5
MIN_AGREEMENT = 0.95
# A rate may be written as a share or in percent.
_FACTORS = (1, -1, 0.01, -0.01)
_WITHIN: dict[Level, tuple[Level, ...]] = {
    "line": ("line", "item", "order", "person"),
    "order": ("order", "person"),
    "item": ("item",),
    "person": (),
}
Formula = tuple[Term, ...]


def evaluate(formula: Sequence[Term], column: Callable[[str], Floats], orders: Counts) -> Floats:
    """For each line. An empty cell counts as 0."""
    total = np.zeros(len(orders))
    for term in formula:
        product = np.full(len(orders), term.factor, float)
        for name in term.columns:
            product *= np.nan_to_num(column(name))
        total += np.bincount(orders, product)[orders] if term.summed else product
    return total


def find_formulas(
    numbers: Mapping[str, Floats], steps: Mapping[str, float], levels: Mapping[str, Level], orders: Counts
) -> dict[str, Formula]:
    """For those columns of `steps` that have one. Earlier `numbers` are the likelier operands."""
    found: dict[str, Formula] = {}

    def needs(name: str, target: str) -> bool:
        return name == target or any(needs(one, target) for term in found.get(name, ()) for one in term.columns)

    # Of a = b + c and b = a - c, the one that was meant is for the column with the most different values.
    variety = {name: len(np.unique(numbers[name])) for name in steps}
    for target in sorted(steps, key=lambda name: -variety[name]):
        level, values = levels[target], numbers[target]
        if variety[target] < MIN_VALUES or np.isnan(values).mean() > 1 - MIN_AGREEMENT or level == "person":
            continue
        free = [name for name in numbers if not needs(name, target)]
        terms = list(_products([name for name in free if levels[name] in _WITHIN[level]], False))
        if level == "order":
            terms += [Term(summed=True), *_products([name for name in free if levels[name] in ("line", "item")], True)]
        sample = _sample(values)
        lines = np.flatnonzero(np.isin(orders, orders[sample])) if level == "order" else sample
        own, places = np.unique(orders[lines], return_inverse=True)[1], np.searchsorted(lines, sample)
        cells = {name: numbers[name][lines] for name in free}
        products = np.array([evaluate([term], cells.__getitem__, own)[places] for term in terms])
        if terms and (formula := _best(terms, products, values[sample], steps[target])):
            found[target] = formula
    return found


def _products(names: Sequence[str], summed: bool) -> Iterator[Term]:
    for degree in (1, 2, 3):
        yield from (Term(columns=chosen, summed=summed) for chosen in combinations(names[:MAX_OPERANDS], degree))


def _sample(values: Floats) -> Counts:
    """Lines from all over the file, and as many with different values: a column of mostly zeros fits anything."""
    filled = np.flatnonzero(~np.isnan(values))
    varied = filled[np.unique(values[filled], return_index=True)[1]]
    return np.unique(np.concatenate([part[:: -(-2 * len(part) // MAX_SAMPLE)] for part in (filled, varied)]))


def _best(terms: Sequence[Term], products: Floats, target: Floats, step: float) -> Formula:
    """The simplest of the formulas that agree most often. Money that was rounded on the way may be a step out."""
    best: Formula = ()
    best_score = 2 * MIN_AGREEMENT
    for fixed, partial, last in _candidates(terms, products, target, step):
        for factor in _FACTORS if last else (0,):
            errors = np.abs(partial + factor * products[last or [0]] - target) / step
            scores = (errors < 0.51).mean(axis=1) + (errors < (1.01 if step < 1 else 0.51)).mean(axis=1)
            if scores.max() > best_score:
                added = [terms[last[scores.argmax()]].model_copy(update={"factor": factor})] if last else []
                best, best_score = (*fixed, *added), scores.max()
        if best_score == 2:
            break
    return best


def _candidates(
    terms: Sequence[Term], products: Floats, target: Floats, step: float
) -> Iterator[tuple[Formula, Floats, list[int]]]:
    """From simple to complex: the first terms, their sum, and the choices for one more."""
    for term, product in zip(terms, products, strict=True):
        yield (term,), product, []
    for term, product in zip(terms, products, strict=True):
        if (usable := (product != 0) & (target != 0)).any():
            # A tax rate is a short decimal, and the largest amounts show it best.
            largest = usable & (np.abs(product) >= np.median(np.abs(product[usable])))
            ratio = float(np.median(target[largest] / product[largest]))
            for factor in dict.fromkeys(float(f"{ratio:.{digits}g}") for digits in range(1, 6)):
                yield (term.model_copy(update={"factor": factor}),), factor * product, []
    for term, product in zip(terms, products, strict=True):
        yield (term,), product, list(range(len(terms)))
    single = [place for place, term in enumerate(terms) if len(term.columns) == 1]
    for term, product in zip(terms, products, strict=True):
        for place in single if len(term.columns) < 3 else ():
            for sign in (1, -1):
                second = terms[place].model_copy(update={"factor": sign})
                yield (term, second), product + sign * products[place], single
    for term, product in zip(terms, products, strict=True):
        if line := _line_through(product, target, step):
            yield (term.model_copy(update={"factor": line[0]}), Term(factor=line[1])), line[0] * product + line[1], []


def _line_through(product: Floats, target: Floats, step: float) -> tuple[float, float] | None:
    """A rate and a flat part. Nearly half a step in the latter rounds up or down, as in a point for every full 10."""
    values, counts = np.unique(target, return_counts=True)
    # A flat part alone would fit a column that seldom varies.
    varies = target != values[counts.argmax()]
    if not np.ptp(product) or not varies.any():
        return None
    slope, agreements = np.cov(product, target)[0, 1] / np.var(product, ddof=1), {}
    for factor in (float(f"{slope:.{digits}g}") for digits in (1, 2, 3)):
        middle = float(np.rint(2 * np.median(target - factor * product) / step) / 2)
        for steps in (middle + 1e-6, middle - 1e-6) if middle % 1 else (middle,):
            agrees = np.rint(factor * product / step + steps) == np.rint(target / step)
            agreements[factor, round(steps * step, 12)] = agrees[varies].mean()
    best = max(agreements, key=agreements.__getitem__)
    return best if agreements[best] >= MIN_AGREEMENT else None
