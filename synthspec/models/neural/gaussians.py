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

FITTED_CODES = 20_000
STEPS = 30
LEAST_VARIANCE = 1e-3
"""As a share of the variance over all codes. It keeps each covariance clear of single precision's rounding."""


def fit_gaussians(
    codes: Singles, sizes: Counts, source_rows: int, options: ClusteredOptions, rng: np.random.Generator
) -> tuple[Gaussians, Counts]:
    """The clusters, largest first, and the cluster of each code. Each source row may have several codes.

    The row's size is one more coordinate while fitting, because a cluster is later sampled at all of its sizes.
    """
    coordinates = np.column_stack([codes, np.log(sizes + 0.5 + rng.random(len(sizes)))]).astype(np.float32)
    centre, spread = coordinates.mean(axis=0), coordinates.std(axis=0) + 1e-3
    points = torch.from_numpy(np.column_stack([np.ones(len(codes), np.float32), (coordinates - centre) / spread]))
    sample = points[torch.from_numpy(rng.permutation(len(codes))[:FITTED_CODES])]
    count = min(options.clusters, max(source_rows // options.min_cluster_rows, 1))
    chances = torch.nn.functional.one_hot(torch.cdist(sample, sample[:count]).argmin(dim=1)).float()
    products, steps = _products(sample), 0
    while True:
        steps += 1
        rows = chances.sum(dim=0).numpy() * source_rows / len(sample)
        kept = large_enough(rows, options.min_cluster_rows) & (rows > 0)
        means, scales, coefficients = _maximise((chances.T @ products)[torch.from_numpy(kept)], sample.shape[1])
        if steps >= STEPS and kept.all():
            break
        chances = _expect(products, coefficients)
    parts = points.split(FITTED_CODES)
    drawn = [draw_clusters(_expect(_products(part), coefficients).numpy(), rng) for part in parts]
    order, clusters = largest_first(np.concatenate(drawn))
    code_means, code_scales = array(means.float()) * spread + centre, array(scales.float().mT) * spread
    return Gaussians(code_means[order, :-1], code_scales[order, :-1, :-1]), clusters


def _products(points: Tensor) -> Tensor:
    """The products of every two coordinates, the first of which is 1. Both steps are then one matrix product."""
    return (points[:, :, None] * points[:, None, :]).flatten(1)


def _expect(products: Tensor, coefficients: Tensor) -> Tensor:
    """Each point's chance of being in each cluster."""
    return (products @ coefficients.T).log_softmax(dim=1).clamp_(min=-40).exp_()


def _maximise(totals: Tensor, coordinates: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each cluster's mean, the lower Cholesky factor of its covariance, and its log-density as weights on products."""
    moments = totals.double().view(-1, coordinates, coordinates)
    rows = moments[:, 0, 0].clone()
    moments /= rows[:, None, None]
    moments.diagonal(dim1=1, dim2=2)[:, 1:].mul_(1 + 1e-4).add_(LEAST_VARIANCE)
    # The factor of the moments is [[1, 0], [mean, scale]], and their inverse gives 1 + the Mahalanobis distance.
    factors = torch.linalg.cholesky(moments)
    coefficients = torch.cholesky_inverse(factors).flatten(1) / -2
    coefficients[:, 0] += rows.log() - factors.diagonal(dim1=1, dim2=2).log().sum(dim=1)
    return factors[:, 1:, 0], factors[:, 1:, 1:], coefficients.float()
