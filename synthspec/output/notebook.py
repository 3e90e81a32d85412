"""The report as a notebook shows it."""

from dataclasses import dataclass, fields
from html import escape

from synthspec.validation.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class ShownReport(Report):
    @staticmethod
    def of(report: Report) -> "ShownReport":
        return ShownReport(**{field.name: getattr(report, field.name) for field in fields(report)})

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else f"missed {', '.join(dict.fromkeys(one.key for one in self.missed))}"
        return f"<Report: {self.rows:,} rows, {self.status}, {verdict}>"

    def _repr_html_(self) -> str:
        """The shareable page, in a frame that keeps its styles out of the notebook."""
        from synthspec.output.html.report import report_page

        style = "width:100%;height:720px;border:0"
        return (
            f'<iframe sandbox title="synthspec report" style="{style}" srcdoc="{escape(report_page(self))}"></iframe>'
        )
