"""The files for those who want to look inside: the model as an LP file, and the fractional optimum."""

import io
import re
from typing import Any

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.problem.instance import Instance
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import columns_of, every_column, listable, supports_of
from synthspec.solve.lp.generation import at_a_vertex, generate
from synthspec.solve.lp.model import TOLERANCE, Program, ifm_model
from synthspec.solve.support_constraints import Priority, SupportConstraints

FORMAT = 1
# Readers of the LP format take names of up to 255 characters, and Pyomo adds a few.
_MAX_NAME_LENGTH = 240


def model_file(instance: Instance, rows: Itemsets) -> bytes:
    """The integer program over every transaction if they can be listed, and otherwise over those of `rows`."""
    from pyomo.repn.plugins.lp_writer import LPWriter

    rules, constraints = instance.rules, SupportConstraints.of(instance)
    columns = every_column(rules) if listable(rules) else columns_of(rows, rules)
    constraints = constraints.take(constraints.binding(columns.itemsets))
    model = ifm_model(Program.of(constraints, columns), constraints.weights())
    for hard in Priority.ROWS, Priority.BORDER:
        model.violation[hard].setub(0)
    words = [_safe(name) for name in rules.catalog.names]

    def name(part: Any) -> str:
        kind, number = part.parent_component().name, part.index()
        if kind in ("violation", "total"):
            return f"{kind}_{Priority(number).name.lower()}"
        if number is None:
            return kind
        itemsets = columns.itemsets if kind == "duplicates" else constraints.itemsets
        if kind == "support":
            kind = Priority(constraints.priority[number]).name.lower()
        return f"{kind}_{number}({','.join(words[item] for item in itemsets[number])}"[:_MAX_NAME_LENGTH] + ")"

    text = io.StringIO()
    LPWriter().write(model, text, labeler=name)
    return text.getvalue().encode()


def relaxed_file(instance: Instance, rows: Itemsets, budget: Budget) -> bytes:
    """The fractional optimum; if the budget runs out first, the better of the last fractional point and `rows`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    constraints = SupportConstraints.of(instance)
    weights = constraints.weights()
    relaxation = generate(constraints, instance.rules, weights, np.random.default_rng(0), budget.part(0.8))
    transactions, optimal = relaxation.columns.itemsets, relaxation.optimal
    duplicates = at_a_vertex(constraints, relaxation, weights, budget)
    if not optimal and (score := constraints.score(constraints.supports_in(rows))) <= constraints.score(
        supports_of(constraints.itemsets, transactions, duplicates)
    ):
        transactions, copies = rows.distinct()
        duplicates, optimal = copies.astype(float), not any(score)
    used = np.flatnonzero(duplicates > TOLERANCE)
    names = instance.rules.catalog.names
    items = [[names[item] for item in transaction] for transaction in transactions.take(used).tolist()]
    table = pa.table(
        {"items": pa.array(items, pa.list_(pa.string())), "duplicates": duplicates[used].round(9)},
        metadata={"format": str(FORMAT), "optimal": str(optimal).lower()},
    )
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def _safe(name: str) -> str:
    """ASCII letters, digits and underscores; any other alphabet goes by code point."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "_" if found[0].isascii() else f"u{ord(found[0]):04x}", name)
