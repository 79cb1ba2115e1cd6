"""The objective loss(scores) + l2 / 2 · Σ weights², as a function of one parameter vector.

The vector has one block per score (its intercept and nonparallel weights), followed by the shared
weights. They apply to centred, scaled columns, so that convergence is independent of units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import multiply_matrices
from regstudio.models.solvers.newton.losses import ScoreHessian, ScoreLoss
from regstudio.prediction.predictors.categorical.heads import HeadName, OrdinalLink


@dataclass(frozen=True)
class LinearModelSpec:
    """The loss, parameter structure and initial values of a categorical linear model."""

    head: HeadName
    loss: ScoreLoss
    initial_intercepts: Array  # (score_count,)
    nonparallel_mask: Array  # (columns,), True where each score has a separate weight
    link: OrdinalLink = "logit"
    # A nonparallel column's penalty is wᵀ · penalty_coupling · w; None means wᵀw.
    penalty_coupling: Array | None = None
    has_order_constraint: bool = False  # the loss alone does not order the thresholds
    is_nonsmooth: bool = False  # the loss requires smoothing
    attains_zero_loss: bool = False  # if so, the weights stay finite under separation


class Iterate(NamedTuple):
    """The objective's value and derivatives at `parameters`."""

    parameters: Array
    objective_value: float
    loss: float  # without the penalty
    gradient: Array
    score_hessian: ScoreHessian


class PenalizedObjective:
    """The L2-penalised objective of `model` on `x`, of shape (row_count, column_count)."""

    def __init__(self, x: Array, is_active: Array, model: LinearModelSpec, l2: float) -> None:
        """Standardise the columns in `is_active`. The other columns get a weight of 0."""
        self.model, self.row_count, self.score_count = model, len(x), len(model.initial_intercepts)
        self.smoothing = 1.0
        nonparallel, shared = (
            np.flatnonzero(is_active & model.nonparallel_mask),
            np.flatnonzero(is_active & ~model.nonparallel_mask),
        )
        self.column_indices, self.column_count = np.concatenate([nonparallel, shared]), x.shape[1]
        self.block_size = 1 + len(nonparallel)
        self.block_parameter_count = self.score_count * self.block_size
        self.parameter_count = self.block_parameter_count + len(shared)

        z = np.ones((1 + len(self.column_indices), self.row_count))
        z[1:] = x.T[self.column_indices]
        self.center = z[1:].mean(axis=1)
        z[1:] -= self.center[:, None]
        # Including l2 in the scale gives every weight about the same curvature.
        self.scale = np.sqrt((np.einsum("ij,ij->i", z[1:], z[1:]) + l2) / self.row_count)
        z[1:] /= self.scale[:, None]
        self.block_design, self.shared_design = z[: self.block_size], z[self.block_size :]
        strength = np.append(0.0, l2 / self.scale**2)
        self.block_penalty, self.shared_penalty = np.split(strength, [self.block_size])
        self.penalty_coupling = (
            np.eye(self.score_count) if model.penalty_coupling is None else model.penalty_coupling
        )
        self.intercept_indices = np.arange(self.score_count) * self.block_size

    def build_initial_parameters(self) -> Array:
        parameters = np.zeros(self.parameter_count)
        parameters[self.intercept_indices] = self.model.initial_intercepts
        return parameters

    def compute_scores(self, parameters: Array) -> Array:
        blocks, shared = self._split_parameters(parameters)
        return multiply_matrices(blocks, self.block_design) + shared @ self.shared_design

    @np.errstate(all="ignore")  # the line search shortens steps with a non-finite value
    def evaluate_iterate(self, parameters: Array) -> Iterate:
        """Return the objective's value, gradient and score Hessian at `parameters`."""
        loss, score_gradient, score_hessian = self.model.loss(
            self.compute_scores(parameters), self.smoothing
        )
        penalty_gradient = self._compute_penalty_gradient(
            parameters, self.find_order_violations(parameters)
        )
        value = float(loss + penalty_gradient @ parameters / 2)
        return Iterate(
            parameters,
            value,
            float(loss),
            self._apply_chain_rule(score_gradient) + penalty_gradient,
            score_hessian,
        )

    def find_order_violations(self, parameters: Array) -> Array:
        """Return a mask of the adjacent threshold pairs that violate the order constraint."""
        return (np.diff(parameters[self.intercept_indices]) > 0) & self.model.has_order_constraint

    def compute_hessian_product(self, iterate: Iterate, vector: Array) -> Array:
        """Return the Hessian-vector product without forming the Hessian."""
        loss_product = self._apply_chain_rule(
            iterate.score_hessian.multiply_vector(self.compute_scores(vector))
        )
        return loss_product + self._compute_penalty_gradient(
            vector, self.find_order_violations(iterate.parameters)
        )

    def compute_hessian(self, iterate: Iterate) -> Array:
        """Return the dense (parameter_count, parameter_count) Hessian at `iterate`."""
        hessian, shared = (
            np.zeros((self.parameter_count, self.parameter_count)),
            slice(self.block_parameter_count, None),
        )
        slices = [slice(start, start + self.block_size) for start in self.intercept_indices]
        for i, j, curvature in iterate.score_hessian.iterate_entries():
            block = multiply_matrices(self.block_design * curvature, self.block_design.T)
            hessian[slices[i], slices[j]] = hessian[slices[j], slices[i]] = block
        if len(self.shared_design):
            score_curvatures = iterate.score_hessian.multiply_vector(np.ones((self.score_count, 1)))
            for block_slice, curvature in zip(slices, score_curvatures, strict=True):
                hessian[block_slice, shared] = multiply_matrices(
                    self.block_design * curvature, self.shared_design.T
                )
                hessian[shared, block_slice] = hessian[block_slice, shared].T
            hessian[shared, shared] = multiply_matrices(
                self.shared_design * score_curvatures.sum(axis=0), self.shared_design.T
            )
            hessian[shared, shared] += np.diag(self.shared_penalty)
        blocks = slice(self.block_parameter_count)
        hessian[blocks, blocks] += np.kron(self.penalty_coupling, np.diag(self.block_penalty))
        hessian[np.ix_(self.intercept_indices, self.intercept_indices)] += (
            self._compute_order_penalty(self.find_order_violations(iterate.parameters))
        )
        return hessian

    def unpack_coefficients(self, parameters: Array) -> tuple[Array, Array]:
        """Return the intercepts and the (column_count, score_count) weights, in the units of x."""
        standardized = parameters[self._get_parameter_indices()]
        weights = np.zeros((self.column_count, self.score_count))
        weights[self.column_indices] = (standardized[:, 1:] / self.scale).T
        shifts = (weights[self.column_indices] * self.center[:, None]).sum(axis=0)
        return standardized[:, 0] - shifts, weights

    def unpack_covariances(self, covariance: Array) -> Array:
        """Convert the parameter covariance to that of each score's coefficients, in x's units."""
        transform = np.zeros((1 + self.column_count, 1 + len(self.column_indices)))
        transform[0] = np.append(1.0, -self.center / self.scale)
        transform[1 + self.column_indices, 1:] = np.diag(1 / self.scale)
        blocks = (covariance[np.ix_(indices, indices)] for indices in self._get_parameter_indices())
        return np.stack(
            [
                multiply_matrices(multiply_matrices(transform, block), transform.T)
                for block in blocks
            ]
        )

    def _get_parameter_indices(self) -> Array:
        """Return each coefficient's parameter index, as (score_count, 1 + active columns)."""
        blocks, shared = self._split_parameters(np.arange(self.parameter_count))
        return np.hstack([blocks, np.tile(shared, (self.score_count, 1))])

    def _split_parameters(self, parameters: Array) -> tuple[Array, Array]:
        return parameters[: self.block_parameter_count].reshape(self.score_count, -1), parameters[
            self.block_parameter_count :
        ]

    def _apply_chain_rule(self, score_gradient: Array) -> Array:
        """Convert derivatives with respect to the scores to derivatives by the parameters."""
        return np.append(
            multiply_matrices(score_gradient, self.block_design.T),
            self.shared_design @ score_gradient.sum(axis=0),
        )

    def _compute_penalty_gradient(self, parameters: Array, violations: Array) -> Array:
        """Return the penalty's gradient, which is linear in `parameters`."""
        blocks, shared = self._split_parameters(parameters)
        gradient = np.append(
            self.penalty_coupling @ blocks * self.block_penalty, shared * self.shared_penalty
        )
        if violations.any():
            intercepts = blocks[:, 0]
            gradient[self.intercept_indices] = self._compute_order_penalty(violations) @ intercepts
        return gradient

    def _compute_order_penalty(self, violations: Array) -> Array:
        """Return the quadratic penalty matrix for misordered thresholds, scaled by 1/smoothing."""
        differences = np.diff(np.eye(self.score_count), axis=0)[violations]
        return self.row_count / self.smoothing * (differences.T @ differences)
