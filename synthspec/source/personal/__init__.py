"""Personal columns: finding them, and making stand-ins for their values."""

from synthspec.source.personal.detect import Finding, personal_columns
from synthspec.source.personal.forms import personal_values

__all__ = ["Finding", "personal_columns", "personal_values"]
