"""Self-contained HTML pages: no script, and nothing fetched.

A page's template extends `base.html` and draws charts with the macros of `charts.html`; `render` fills it in.
"""

import functools
import html
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup
from platformdirs import user_cache_path

_HERE = Path(__file__).parent


def render(template: Path, **values: Any) -> str:
    """Fill in a template, which may stand in any package. Every value is escaped."""
    return _environment(template.parent).get_template(template.name).render(values)


def text_of(page: str) -> str:
    """What a reader can see of a rendered page, a line for each run of text. Users' text in it is escaped."""
    return html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "\n", page))


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes twice as long as filling them in. A page never fails for want of a cache."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _HERE]),
        bytecode_cache=_CompiledTemplates(str(user_cache_path("synthspec") / f"jinja-{jinja2.__version__}")),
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
