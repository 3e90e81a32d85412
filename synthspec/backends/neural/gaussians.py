"""A Gaussian mixture over the latent codes, fitted by expectation-maximisation."""

import numpy as np
import torch
from torch import Tensor

from synthspec.backends.neural.network import array
from synthspec.backends.sampling.clusters import draw_clusters, large_enough, largest_first
from synthspec.backends.sampling.kernels import Singles
from synthspec.backends.sampling.networks import Gaussians
from synthspec.spec.learned import ClusteredOptions
from synthspec.transactions import Counts

FITTED_CODES = 30_000
STEPS = 30


def fit_gaussians(codes: Singles, options: ClusteredOptions, rng: np.random.Generator) -> tuple[Gaussians, Counts]:
    """The clusters, largest first, and the cluster of each code."""
    everyone = torch.from_numpy(codes)
    points = everyone[torch.from_numpy(rng.permutation(len(codes))[:FITTED_CODES])]
    count = min(options.clusters, max(len(codes) // options.min_cluster_rows, 1), len(points))
    chances = torch.eye(count, dtype=points.dtype, device="cpu")[torch.cdist(points, points[:count]).argmin(dim=1)]
    steps = 0
    while True:
        steps += 1
        rows = chances.sum(dim=0)
        kept = torch.from_numpy(large_enough(rows.numpy() * len(codes) / len(points), options.min_cluster_rows))
        kept &= rows > 0
        means, scales = _maximise(points, chances[:, kept])
        if steps >= STEPS and kept.all():
            break
        chances = _expect(points, means, scales, rows[kept])
    drawn = [draw_clusters(_expect(part, means, scales, rows).numpy(), rng) for part in everyone.split(FITTED_CODES)]
    order, clusters = largest_first(np.concatenate(drawn))
    return Gaussians(array(means)[order], array(scales.mT)[order]), clusters


def _maximise(points: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's mean, and the lower Cholesky factor of its covariance."""
    shares = (chances / chances.sum(dim=0)).T.contiguous()
    means = shares @ points
    spreads = torch.stack(
        [(points - mean).T @ ((points - mean) * share[:, None]) for mean, share in zip(means, shares, strict=True)]
    )
    spreads.diagonal(dim1=1, dim2=2).mul_(1.001).add_(1e-4)
    return means, torch.linalg.cholesky(spreads)


def _expect(points: Tensor, means: Tensor, scales: Tensor, rows: Tensor) -> Tensor:
    """Each point's chance of being in each cluster."""
    whitening = torch.linalg.inv(scales).mT
    distances = [((points - mean) @ whiten).square_().sum(dim=1) for mean, whiten in zip(means, whitening, strict=True)]
    logs = rows.log() - scales.diagonal(dim1=1, dim2=2).log().sum(dim=1) - torch.stack(distances, dim=1) / 2
    return logs.log_softmax(dim=1).clamp_(min=-40).exp_()
