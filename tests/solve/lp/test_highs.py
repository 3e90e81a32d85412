import logging
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from pyomo.core import Binary, ConcreteModel, Constraint, Objective, Var

from synthspec.core.messages import Progress
from synthspec.solve.budget import Budget
from synthspec.solve.lp.highs import Highs


def market_split():
    """An integer program that takes branch and bound hours."""
    weights = np.random.default_rng(0).integers(100, size=(6, 50)).tolist()
    model = ConcreteModel()
    model.chosen = Var(range(50), domain=Binary)
    halves = [sum(w * model.chosen[k] for k, w in enumerate(row)) == sum(row) // 2 for row in weights]
    model.halves = Constraint(range(6), rule=lambda _, row: halves[row])
    model.cost = Objective(expr=model.chosen[0])
    return model


def test_the_work_budget_stops_a_solve_at_the_same_point_each_time():
    first, second = Budget(50_000), Budget(50_000)
    for budget in first, second:
        solution, bound = Highs(market_split(), budget).branch(budget)
        assert solution is None and bound < np.inf
    assert first.left == second.left <= 0


def test_a_solve_that_is_stopped_at_once_claims_no_bound():
    model = market_split()
    model.cost.expr = -sum(model.chosen.values())
    assert Highs(model, Budget(0)).branch(Budget(0))[1] < -20


def test_a_long_solve_shows_progress_and_hears_ctrl_c(caplog):
    class Impatient(Progress):
        def update(self, state):
            super().update(state)
            signal.raise_signal(signal.SIGINT)

    budget, threads = Budget(np.inf, state="busy", progress=Impatient("Solving", seconds=0)), set(threading.enumerate())
    with caplog.at_level(logging.INFO, "synthspec"), pytest.raises(KeyboardInterrupt):
        Highs(market_split(), budget).branch(budget)
    assert "Solving: busy" in caplog.messages
    assert set(threading.enumerate()) <= threads


def test_a_refused_option_is_an_error():
    with pytest.raises(RuntimeError, match="no_such_option"):
        Highs(market_split(), Budget(1))._set(no_such_option=1)


def test_pyomo_is_imported_late_and_brings_nothing_heavy():
    script = """
import sys
import synthspec.solve.lp
assert "pyomo" not in sys.modules and "highspy" not in sys.modules
import scipy
synthspec.solve.lp._import_pyomo()
import synthspec.solve.lp.solver
assert sys.modules["scipy"] is scipy and not {"scipy.stats", "pyomo.environ"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
