"""The files for those who want to look inside: the model as an LP file, and the fractional optimum."""

import io
import re
from typing import Any

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import Columns, every_column, listable
from synthspec.solve.lp.generation import at_a_vertex, generate
from synthspec.solve.lp.goals import TOLERANCE, Goals, Rank
from synthspec.solve.lp.incidence import supports_of
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.constraints.instance import Instance
from synthspec.transactions import Itemsets

FORMAT = 1
# Readers of the LP format take names of up to 255 characters, and Pyomo adds a few.
_LONGEST_NAME = 240


def model_file(instance: Instance, rows: Itemsets) -> bytes:
    """The integer program over every transaction if they can be listed, and otherwise over those of `rows`."""
    from pyomo.repn.plugins.lp_writer import LPWriter

    rules, goals = instance.rules, Goals.of(instance)
    columns = every_column(rules) if listable(rules) else Columns.of(rows, rules)
    goals = goals.take(goals.binding(columns.transactions))
    model = ifm_model(Program.of(goals, columns), goals.weights())
    for hard in Rank.ROWS, Rank.BORDER:
        model.miss[hard].setub(0)
    words = [_safe(name) for name in rules.catalog.names]

    def name(part: Any) -> str:
        kind, number = part.parent_component().name, part.index()
        if kind in ("miss", "total"):
            return f"{kind}_{Rank(number).name.lower()}"
        if number is None:
            return kind
        itemsets = columns.transactions if kind == "duplicates" else goals.itemsets
        if kind == "support":
            kind = Rank(goals.rank[number]).name.lower()
        return f"{kind}_{number}({','.join(words[item] for item in itemsets[number])}"[:_LONGEST_NAME] + ")"

    text = io.StringIO()
    LPWriter().write(model, text, labeler=name)
    return text.getvalue().encode()


def relaxed_file(instance: Instance, rows: Itemsets, budget: Budget) -> bytes:
    """The fractional optimum; if the budget runs out first, the better of the last fractional point and `rows`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    goals = Goals.of(instance)
    weights = goals.weights()
    relaxation = generate(goals, instance.rules, weights, np.random.default_rng(0), budget.part(0.8))
    transactions, optimal = relaxation.columns.transactions, relaxation.optimal
    duplicates = at_a_vertex(goals, relaxation, weights, budget)
    if not optimal and (score := goals.score(goals.supports_in(rows))) <= goals.score(
        supports_of(goals.itemsets, transactions, duplicates)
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
