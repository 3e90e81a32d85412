"""From a spec and what was mined to the IFM_G instance that a backend must meet."""
