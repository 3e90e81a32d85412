"""Self-contained HTML pages: no script, and nothing fetched.

A page's template extends `base.html` and draws charts with the macros of `charts.html`; `render` fills it in.
"""

import functools
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_HERE = Path(__file__).parent


def render(template: Path, **values: Any) -> str:
    """Fill in a template, which may stand in any package. Every value is escaped."""
    return _environment(template.parent).get_template(template.name).render(values)


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _HERE]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["stylesheet"] = Markup((_HERE / "style.css").read_text("utf-8"))
    environment.filters["thousands"] = "{:,}".format
    return environment


def macro(name: str, **values: Any) -> Markup:
    """Draw with one of the macros of `charts.html`."""
    return getattr(_environment(_HERE).get_template("charts.html").module, name)(**values)
