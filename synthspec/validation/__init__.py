"""All that a report says, recounted from the written rows.

`tally` counts in one pass. `promises` and `gates` judge. `fidelity`, `columns` and `associations` measure how close
the rows are to the source, `personal`, `copying`, `risk` and `attacks` what they disclose,
and `histograms` and `scatters` hold the data of the plots. `assemble` puts the `report` together.
"""

from synthspec.validation.assemble import validate
from synthspec.validation.gates import refuse_unmeasurable
from synthspec.validation.report import Report

__all__ = ["Report", "refuse_unmeasurable", "validate"]
