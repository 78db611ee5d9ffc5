"""The compiled feature maps, against dense matrices."""

from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sksynthbayes.inference.features import (
    BATCH_SIZE,
    Axis,
    DampedFeature,
    MomentFeatures,
    ScoreFeatures,
    StackedFeatures,
    TableFeatures,
)
from tests.inference.problems import build_moment_matrix, build_table_matrix

SIZES = 5, 2, 9, 3
cases = given(st.integers(0, 2**32), st.sampled_from([1, 7, 2100]))
quick = settings(max_examples=12, deadline=None, derandomize=True)


def draw_codes(n_rows, rng):
    return np.array([rng.integers(k, size=n_rows) for k in SIZES], np.uint16)


def compute_scores(codes):
    return np.column_stack([np.sin(codes[0] * (1.0 + codes[1])), np.cos(codes[0] / 2)])


def make_features(rng):
    """Return random features, and the function that builds their matrix."""
    axes = []
    for column, n_codes in enumerate(SIZES):
        n_knots = rng.integers(1, n_codes + 1)
        positions = rng.uniform(0, n_knots - 1, (n_codes, 1))
        positions = positions.round() if rng.random() < 0.4 else positions
        basis = (1 - np.abs(positions - np.arange(n_knots))).clip(0)
        axes.append(Axis.from_basis(column, basis))
    tables = [
        tuple(axes[c] for c in rng.permutation(4)[: rng.integers(1, 5)])
        for _ in range(4)
    ]
    loadings = [rng.standard_normal((SIZES[c], 3)) for c in (0, 2, 3)]
    moments = MomentFeatures([0, 2, 3], loadings, rng.uniform(1, 4))

    def build_matrix(codes):
        parts = [build_table_matrix(table, codes) for table in tables]
        u, v = compute_scores(codes[[2, 1]]).T
        t = (u**2 + v**2) ** 2
        products = np.column_stack([u, v, t, u * u, u * v, u * t, v * v, v * t, t * t])
        return np.hstack([*parts, build_moment_matrix(moments, codes), products])

    scores = ScoreFeatures([2, 1], compute_scores, 2)
    return StackedFeatures([TableFeatures(tables), moments, scores]), build_matrix


@quick
@cases
def test_products_match_the_dense_matrix(seed, n_rows):
    rng = np.random.default_rng(seed)
    (features, build_matrix), codes = make_features(rng), draw_codes(n_rows, rng)
    design, matrix = features.bind(codes), build_matrix(codes)
    for batch, dtype in [((), float), ((BATCH_SIZE,), np.float32)]:
        coefficients = rng.standard_normal((features.size, *batch)).astype(dtype)
        weights = rng.random((n_rows, *batch)).astype(dtype)
        np.testing.assert_allclose(
            design.evaluate(coefficients), matrix @ coefficients, atol=1e-4
        )
        np.testing.assert_allclose(
            design.accumulate(weights), matrix.T @ weights, atol=1e-5 * n_rows
        )


@quick
@cases
def test_proposals_match_the_dense_matrix(seed, n_rows):
    rng = np.random.default_rng(seed)
    (features, build_matrix), codes = make_features(rng), draw_codes(n_rows, rng)
    design, coefficients = features.bind(codes), rng.standard_normal(features.size)
    for columns in [0], [1], [2, 3], [0, 1, 2]:
        proposed = codes.copy()
        proposed[columns] = draw_codes(n_rows, rng)[columns]
        change = design.propose_move(
            coefficients, columns, codes[columns], proposed[columns]
        )
        expected = (build_matrix(proposed) - build_matrix(codes)) @ coefficients
        np.testing.assert_allclose(change, expected, atol=2e-4)
        proposed = np.where(rng.random(n_rows) < 0.5, proposed, codes)
        design.accept_move(columns, codes[columns], proposed[columns])
        codes = proposed


def test_tilting_reaches_the_sums_of_another_distribution():
    rng = np.random.default_rng(0)
    (features, build_matrix), codes = make_features(rng), draw_codes(3000, rng)
    design, matrix = features.bind(codes), build_matrix(codes)
    other = np.exp(matrix @ rng.normal(0, 0.2, features.size))
    targets = matrix.T @ other / other.mean()
    weights, multipliers = np.ones(3000), np.zeros(features.size)
    penalties = np.full(features.size, 0.1)
    curvature = design.compute_curvature(weights, penalties)
    before = np.abs(matrix.T @ weights - targets).max()
    for _ in range(200):
        design.tilt_weights(weights, multipliers, targets, penalties, curvature)
    assert np.abs(matrix.T @ weights - targets).max() < 0.01 * before


def test_merged_pairs_match_the_dense_matrix():
    rng, sizes = np.random.default_rng(0), [2, 3, 5, 2, 4, 40]
    axes = [Axis.from_bins(c, np.arange(size), size) for c, size in enumerate(sizes)]
    axes.append(Axis.from_basis(6, np.array([[1, 0], [0.3, 0.7], [0, 1]])))
    tables = [*combinations(axes, 1), *combinations(axes[::-1], 2), tuple(axes[:3])]
    codes = np.array([rng.integers(k, size=300) for k in [*sizes, 3]], np.uint16)
    features = TableFeatures(tables)
    assert len(features.merged[0][0]) < 2 * len(tables) / 3
    matrix = np.hstack([build_table_matrix(table, codes) for table in tables])
    design, batch = features.bind(codes), rng.random((features.size, BATCH_SIZE), "f4")
    np.testing.assert_allclose(design.evaluate(batch), matrix @ batch, 1e-5)
    np.testing.assert_allclose(
        design.accumulate(batch[:300]), matrix.T @ batch[:300], 1e-5
    )


def test_a_batch_is_tilted_as_each_of_its_weightings():
    rng = np.random.default_rng(0)
    (features, build_matrix), codes = make_features(rng), draw_codes(3000, rng)
    design, matrix = features.bind(codes), build_matrix(codes)
    other = np.exp(matrix @ rng.normal(0, 0.1, (features.size, BATCH_SIZE)))
    targets = matrix.T @ other / other.mean(axis=0)
    start = rng.uniform(0.5, 1.5, (3000, BATCH_SIZE))
    penalties = np.full(features.size, 5.0)
    curvature = design.compute_curvature(np.ones(3000), penalties)

    def tilt_twice(weights, targets):
        multipliers = np.zeros(targets.shape)
        for _ in range(2):
            design.tilt_weights(weights, multipliers, targets, penalties, curvature)
        return np.r_[weights, multipliers]

    batch = tilt_twice(start.astype(np.float32), targets)
    for i in 0, 7, BATCH_SIZE - 1:
        expected = tilt_twice(start[:, i].copy(), targets[:, i].copy())
        np.testing.assert_allclose(batch[:, i], expected, atol=2e-3)


def test_a_weighting_that_cannot_descend_does_not_block_its_batch():
    rng = np.random.default_rng(0)
    features = MomentFeatures([0], [rng.standard_normal((50, 1))], 5.0)
    design = features.bind(np.arange(50)[None])
    weights, penalties = np.ones((50, BATCH_SIZE), np.float32), np.full(2, 0.01)
    targets = design.accumulate(weights) + np.ones((2, BATCH_SIZE))
    curvature = design.compute_curvature(np.ones(50), penalties)
    # The second weighting has a million times that curvature, so its step is too long.
    weights[:, 1], multipliers = 1e6, np.zeros(targets.shape)
    targets[:, 1] *= 1e6
    design.tilt_weights(weights, multipliers, targets, penalties, curvature)
    assert not multipliers[:, 1].any()
    assert np.abs(design.accumulate(weights) - targets)[:, 0].max() < 0.1


@quick
@cases
def test_a_damped_feature_matches_the_dense_matrix(seed, n_rows):
    rng = np.random.default_rng(seed)
    (features, build_matrix), codes = make_features(rng), draw_codes(n_rows, rng)
    coefficients, factor = rng.standard_normal(features.size), np.array([0.7])
    design = DampedFeature(features, coefficients, 1.0, 2.0).bind(codes)

    def compute_expected(codes):
        halves = (build_matrix(codes) @ coefficients - 1) / 2
        return 0.7 * 2 * np.log(halves + np.hypot(1, halves))

    for columns in [0], [2, 3], [1]:
        before = compute_expected(codes)
        np.testing.assert_allclose(design.evaluate(factor), before, atol=2e-4)
        proposed = codes.copy()
        proposed[columns] = draw_codes(n_rows, rng)[columns]
        change = design.propose_move(factor, columns, codes[columns], proposed[columns])
        np.testing.assert_allclose(
            change + before, compute_expected(proposed), atol=2e-4
        )
        proposed = np.where(rng.random(n_rows) < 0.5, proposed, codes)
        design.accept_move(columns, codes[columns], proposed[columns])
        codes = proposed
