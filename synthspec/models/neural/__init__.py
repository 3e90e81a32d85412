"""Training the neural backends: the only code that needs torch."""

from synthspec.errors import SpecError

try:
    import torch  # noqa: F401
except ImportError:
    raise SpecError(
        'vae, gan and autoregressive need torch: run pip install ".[neural]" in a clone of synthspec.'
    ) from None
