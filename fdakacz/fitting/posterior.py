"""The posterior of the coefficients: a mixture of Gaussians, one for each kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fdakacz.arrays.linalg import truncated_svd
from fdakacz.arrays.namespace import squared_lengths
from fdakacz.fitting.compression import Compressed
from fdakacz.rkhs.embedding import Joint
from fdakacz.solvers.path import Path

# With this many draws a standard deviation is good to 1%.
_DRAWS, _DRAWS_AT_ONCE = 5000, 250
# Directions that are fitted to less than this share add nothing to a prediction.
_UNFITTED = 1e-5
# This share of a row may lie across the directions through rounding alone. Exact data would magnify it.
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Component:
    """One kernel's posterior for θ. Variances are in units of the noise variance.

    Attributes
    ----------
    weight : float
    penalty : float
        a, or its geometric mean if the fit averages over it.
    gains : ndarray of shape (k,)
        The variance along each of the path's directions, 1/(s² + a). Across them it is 1/a.
    log_belief : float
        The log of the kernel's odds in bands. Unlike ``weight``, it is not tempered.
    """

    name: str
    weight: float
    embedding: Joint
    path: Path
    penalty: float
    gains: np.ndarray
    log_belief: float = 0.0

    @classmethod
    def at(
        cls, name: str, weight: float, embedding: Joint, path: Path, penalties: np.ndarray, odds: np.ndarray
    ) -> "Component":
        """Return the posterior averaged over penalties with the given probabilities."""
        gains = odds @ (1 / (path.singular**2 + penalties[:, None]))
        return cls(name, weight, embedding, path, float(np.exp(odds @ np.log(penalties))), gains)

    @property
    def theta(self) -> np.ndarray:
        return (self.gains * self.path.singular * self.path.projections) @ self.path.directions

    @property
    def leverages(self) -> np.ndarray:
        """The share of each direction that is fitted."""
        return self.gains * self.path.singular**2

    @property
    def misfit(self) -> float:
        """The penalized residual sum of squares."""
        return self.path.residual + float(np.maximum(1 - self.leverages, 0) @ self.path.projections**2)

    def variance(self, z: np.ndarray) -> np.ndarray:
        """Return the variance of z·θ for each row."""
        along = z @ self.path.directions.T
        if along.shape[1] in (0, z.shape[1]):
            return along**2 @ self.gains
        across = squared_lengths(z - along @ self.path.directions) - _ROUNDING**2 * squared_lengths(along)
        return along**2 @ self.gains + np.maximum(across, 0) / self.penalty

    def draw(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Return draws of θ less its mean."""
        # Curves that do not vary say nothing of the slope's scale, so there is no spread to report.
        across = 1 / np.sqrt(self.penalty) if len(self.gains) else 0.0
        noise, directions = generator.standard_normal((count, self.embedding.size)), self.path.directions
        return across * noise + ((noise @ directions.T) * (np.sqrt(self.gains) - across)) @ directions


@dataclass(frozen=True, eq=False)
class Posterior:
    """The components for one response, and the ``coefficients`` that uncertainty is measured around.

    These are the posterior mean, or a Kaczmarz iterate, whose distance from the mean then widens every band.
    They act on the rows of ``data.design`` and leave out ``data.offset``.
    """

    data: Compressed
    components: tuple[Component, ...]
    coefficients: np.ndarray

    @classmethod
    def of(cls, data: Compressed, components: list[Component]) -> "Posterior":
        mean = sum(part.weight * part.embedding.lift(part.theta) for part in components)
        return cls(data, tuple(components), data.coefficients(np.asarray(mean)))

    @property
    def intercept(self) -> float:
        return float(self.data.offset[0] + self.coefficients[0] - self.data.centre @ self.coefficients[1:])

    @property
    def noise_variance(self) -> float:
        return sum(part.weight * part.misfit for part in self.components) / self.data.dof

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the hat matrix."""
        return self.data.fixed.shape[1] + float(
            sum(part.weight * part.leverages.sum() for part in self.components)
        )

    @property
    def residual_dof(self) -> float:
        return max(self.data.count - self.edf, 1.0)

    def leverage(self, design: np.ndarray) -> np.ndarray:
        """Return the variance of each row's fitted value within the kernels, over the noise variance."""
        fixed, rest = self.data.project(design)
        spreads = (part.weight * part.variance(part.embedding.embed(rest)) for part in self.components)
        return sum(spreads, np.sum(fixed**2, axis=1))

    def variance(self, design: np.ndarray) -> np.ndarray:
        """Return the mean squared error of ``design @ coefficients``, the kernels' disagreement included."""
        between = sum(part.weight * (design @ self._shift(part)) ** 2 for part in self.components)
        return self.noise_variance * self.leverage(design) + between

    def errors(self) -> Iterator[np.ndarray]:
        """Yield blocks of draws from the posterior, less ``coefficients``. They are the same at each call."""
        generator, noise = np.random.default_rng(0), np.sqrt(self.noise_variance)
        beliefs = np.array([part.log_belief for part in self.components])
        beliefs = np.exp(beliefs - beliefs.max())
        for part, belief in zip(self.components, beliefs / beliefs.sum(), strict=True):
            total, shift = round(_DRAWS * belief), self._shift(part)
            for start in range(0, total, _DRAWS_AT_ONCE):
                count = min(_DRAWS_AT_ONCE, total - start)
                yield shift + noise * self._draw(part, count, generator).T

    def probes(self, count: int) -> np.ndarray:
        """Return random columns whose squared products with a row have about its leverage as their mean."""
        return self._draw(self.components[0], count, np.random.default_rng(0))

    def basis(
        self, least: float = _UNFITTED, restrict: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mixture as a single kernel: columns T, and the share h of each that is fitted.

        Over the training rows, the columns ``design @ T`` are orthogonal to each other and to the unpenalized
        ones, with squared norms h. Least squares on them with the penalty Σ(1 − h)θ² gives the mean.
        Directions fitted to less than ``least`` are left out, and ``restrict`` may confine the rest.
        """
        parts = []
        for part in self.components:
            kept = part.weight * part.leverages > least
            roots = np.sqrt(part.weight * part.gains[kept])
            parts.append(part.embedding.lift(roots[:, None] * part.path.directions[kept]))
        columns = np.vstack(parts).T
        if restrict is not None:
            columns = restrict(columns)
        elif len(parts) == 1:  # a single kernel's directions are already orthogonal
            return self.data.adjusted(columns), np.minimum(part.leverages[kept], 1)
        _, singular, right = truncated_svd(self.data.factor @ columns, np.sqrt(least))
        return self.data.adjusted(columns @ right.T), np.minimum(singular**2, 1)

    def worth_fitting(self, growth: float, least: float, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the part of `basis` that ``growth`` times as many rows would need.

        What is left out adds at most ``tolerance`` times the exact fit's own risk.
        """
        columns, shares = self.basis(least)
        ratios = growth * shares / np.maximum(1 - shares, np.finfo(float).eps)
        fitted = ratios / (1 + ratios)
        # Leaving a direction at its prior, not its posterior, costs ratio × fitted in units of σ²/n.
        needed = np.cumsum((ratios * fitted)[::-1])[::-1] > tolerance * fitted.sum()
        return columns[:, needed], shares[needed]

    def _draw(self, part: Component, count: int, generator: np.random.Generator) -> np.ndarray:
        penalized, fixed = part.embedding.lift(part.draw(count, generator)).T, self.data.fixed
        return self.data.adjusted(penalized) + fixed @ generator.standard_normal((fixed.shape[1], count))

    def _shift(self, part: Component) -> np.ndarray:
        return self.data.coefficients(part.embedding.lift(part.theta)) - self.coefficients
