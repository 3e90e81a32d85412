import numpy as np
import pytest

from synthspec.models.model import Curve, Latent
from synthspec.validation import report as r


@pytest.fixture
def make_report():
    """A report with every plot at its largest size, in which `text` stands wherever a user's text can."""

    def make(text="milk", columns=60, **changes):
        rng = np.random.default_rng(0)

        def comparison(title, size, unit="share", figure=None):
            sides = [tuple(rng.random(size).tolist()) for _ in range(3)]
            labels = tuple(f"{text} {number}" for number in range(size))
            return r.Comparison(title, f"How to read {title}.", unit, labels, *sides, figure=figure)

        plots = r.Plots(
            supports=comparison("Supports", 1500, figure="frequency_accuracy"),
            item_frequencies=comparison("Item frequencies", 40),
            lengths=comparison("Lengths", 40),
            duplicates=comparison("Duplicates", 12),
            pair_lift=comparison("Pair lift", 800, "lift"),
            columns=tuple(comparison(f"{text} column {number}", 20) for number in range(columns)),
            rules=r.RuleChanges("How to read rules.", 3, 1, 0, (r.Rule(f"{text} → tea", "lost", 0.6, 0.4),)),
            curves=(Curve("search", "step", "miss", (0.0, 1.0, 2.0), (90.0, 4.0, 0.0)),),
            latent=Latent(rng.normal(size=(1500, 2)), rng.integers(0, 12, 1500)),
        )
        values = {
            "status": "exact",
            "violation": 0,
            "digest": "ab" * 32,
            "backend": "ifm",
            "seed": 0,
            "rows": 1000,
            "promises": (
                r.Promise("support", "support", f"Supports of {text} hold.", True, "All do."),
                r.Promise("validate.copies", "privacy", "No more copies than chance.", True, "None."),
                r.Promise("validate.near_copies", "privacy", "No more near copies than chance.", True, "None."),
            ),
            "source": r.SourceFacts(1000, 50, holdout_rows=200, hidden_items=2, hidden_share=0.01, repeated_items=1),
            "mining": r.MiningFacts(10, 10, 333, 4000, None, 1, r.Boundedness(50, 40, 2.1)),
            "fidelity": (r.Figure("frequency_accuracy", "Frequency accuracy", "Read.", "higher", "score", 1.0, 0.848),),
            "risk": (r.Figure("unique_rows_copied", "Copies", "Read.", "lower", "share", 0.01, 0.02, (0.0, 0.03)),),
            "plots": plots,
        }
        return r.Report(**values | changes)

    return make
