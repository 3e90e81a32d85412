"""The ways of passing a gradient through a discrete row (Manco et al., section 4.2.2).

Each takes logits for the free tokens, (rows, tokens), and the number `k` of them that each row is to hold.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from synthspec.backends.neural.network import NEVER, Encoding


def gumbel(shape: torch.Size, encoding: Encoding, rng: np.random.Generator) -> Tensor:
    return -encoding.tensor(rng.random(shape, np.float32)).add_(1e-12).log_().neg_().log_()


def logistic(shape: torch.Size, encoding: Encoding, rng: np.random.Generator) -> Tensor:
    # Not in place, as Apple's GPU has only this form.
    return encoding.tensor(rng.random(shape, np.float32)).logit(1e-7)


def straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """The value of `hard` with the gradient of `soft`."""
    return hard + (soft - soft.detach())


def top_k(keys: Tensor, k: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows that hold their `k` highest keys; the tokens by falling key, up to the largest k; and which are held."""
    order = keys.detach().topk(max(int(k.max()), 1), dim=1).indices
    held = (torch.arange(order.shape[1], device=k.device) < k[:, None]).to(keys.dtype)
    return torch.zeros_like(keys).scatter_(1, order, held), order, held


def log_remaining(logits: Tensor, order: Tensor) -> Tensor:
    """The log of the total weight that is left before each draw, when tokens are drawn in `order`."""
    never_drawn = logits.scatter(1, order, NEVER).logsumexp(dim=1, keepdim=True)
    return torch.cat([never_drawn, logits.gather(1, order).flip(1)], dim=1).logcumsumexp(dim=1)[:, 1:].flip(1)


def gumbel_top_k(keys: Tensor, k: Tensor, temperature: float) -> Tensor:
    """The gradient is that of the sum of k softmaxes, each over the tokens not yet drawn, computed without a loop."""
    hard, order, _ = top_k(keys, k)
    if not keys.requires_grad:
        return hard
    keys = keys / temperature
    running = functional.pad((-log_remaining(keys, order)).logcumsumexp(dim=1), (1, 0), value=NEVER)
    # A token takes part in the softmaxes up to the one that draws it.
    turns = torch.arange(1, order.shape[1] + 1, device=k.device).minimum(k[:, None])
    parts = running.gather(1, k[:, None]).expand_as(keys).scatter(1, order, running.gather(1, turns))
    return straight_through(hard, (keys + parts).clamp(min=-40).exp())


def gumbel_sigmoid(keys: Tensor, k: Tensor | None, temperature: float) -> Tensor:
    """A coin for each token, heads where its key is above 0 or, given `k`, above the level that k keys pass."""
    if k is None:
        return straight_through((keys > 0).to(keys.dtype), (keys / temperature).sigmoid())
    hard = top_k(keys, k)[0]
    if not keys.requires_grad:
        return hard
    soft = ((keys - (keys.detach() - NEVER * (1 - hard)).amin(dim=1, keepdim=True)) / temperature).sigmoid()
    # The level moves with the keys, so that raising them all alike changes nothing.
    slopes = (soft * (1 - soft)).detach()
    shift = (soft.sum(dim=1, keepdim=True) / (slopes.sum(dim=1, keepdim=True) + 1e-6)) * slopes
    return straight_through(hard, soft - shift)


def policy(logits: Tensor, keys: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that Gumbel top-k draws, and the log-probability of drawing each in the order that it was."""
    hard, order, held = top_k(keys, k)
    return hard, ((logits.gather(1, order) - log_remaining(logits, order)) * held).sum(dim=1)
