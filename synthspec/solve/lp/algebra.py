"""The parts of Pyomo that the models use, imported as cheaply as they can be.

`pyomo.environ` would double the import time with plugins. And if Pyomo finds SciPy loaded, as numba leaves it, it goes
on to import `scipy.stats`, which takes longer than the whole of a small run; so SciPy is kept out of its sight.
"""

import sys

_scipy = sys.modules.pop("scipy", None)
try:
    from pyomo.core import Binary, ConcreteModel, Constraint, ConstraintList, Integers, Objective, Var, quicksum
    from pyomo.core.expr import LinearExpression, MonomialTermExpression
    from pyomo.repn.standard_repn import generate_standard_repn
finally:
    if _scipy is not None:
        sys.modules["scipy"] = _scipy

__all__ = [
    "Binary",
    "ConcreteModel",
    "Constraint",
    "ConstraintList",
    "Integers",
    "LinearExpression",
    "MonomialTermExpression",
    "Objective",
    "Var",
    "generate_standard_repn",
    "quicksum",
]
