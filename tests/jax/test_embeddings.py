"""Lookups and updates on the SparseCores, from Python, against dense tables in NumPy."""

import jax
import numpy as np
import pytest
from test_slice_faults import chip_processes

from podemu import BadInput, Slice, Table

BATCH = 32
TABLES = [
    Table("words", 90, 8, ids_per_sample=4, combiner="mean", sharding="row"),
    Table("days", 7, 3, sharding="replicated"),
]


def batch(step):
    random = np.random.default_rng(step)
    words = [random.integers(0, 90, size).tolist() for size in random.integers(0, 5, BATCH)]
    weights = [random.uniform(1, 2, len(bag)) for bag in words]
    return {"words": words, "days": random.integers(-1, 7, BATCH)}, {"words": weights}


def shares(table, ids, weights):
    """The matrix that takes a table to its pooled vectors."""
    matrix = np.zeros((BATCH, table.rows))
    for sample, bag in enumerate(ids[table.name]):
        own = weights.get(table.name, np.ones((BATCH, 1)))[sample]
        for row, weight in zip(np.reshape(bag, -1), own, strict=True):
            matrix[sample, row] += (
                (row >= 0) * weight / (own.sum() if table.combiner == "mean" else 1)
            )
    return matrix


def dense(embeddings):
    rows = [np.arange(first, first + BATCH) for first in range(0, 96, BATCH)]
    found = np.concatenate([embeddings.lookup({"words": it % 90, "days": it % 7}) for it in rows])
    return [found[:90, :8].astype(float), found[:7, 8:].astype(float)]


@pytest.mark.parametrize("shape", ["1x1x1", "2x2x2"])
def test_lookups_and_updates_agree_with_dense_tables(shape):
    with Slice(shape, processes=1, quiet=True) as pod:
        embeddings = pod.embeddings(TABLES, BATCH, pod.mesh((-1,), ("x",)))
        slope_of = pod.jit(jax.grad(lambda pooled: (pooled**2).sum() / 2))
        expected = dense(embeddings)
        assert 0.03 < expected[0].std() < 0.07
        for step in range(3):
            ids, weights = batch(step)
            pooled = embeddings.lookup(ids, weights)
            embeddings.update(ids, slope_of(pooled), 0.1, weights)
            matrices = [shares(table, ids, weights) for table in TABLES]
            parts = [matrix @ rows for matrix, rows in zip(matrices, expected, strict=True)]
            np.testing.assert_allclose(pooled, np.hstack(parts), atol=1e-6)
            for rows, matrix, part in zip(expected, matrices, parts, strict=True):
                rows[:] -= 0.1 * matrix.T @ part
        np.testing.assert_allclose(dense(embeddings)[0], expected[0], atol=1e-6)
        np.testing.assert_allclose(dense(embeddings)[1], expected[1], atol=1e-6)
        report = pod.report()
    assert sum(op["seconds"] for op in report["ops"]) == pytest.approx(report["step_seconds"])


def train(kill_at=None, **options):
    with Slice("2x2x2", processes=2, quiet=True, marks_steps=True, **options) as pod:
        embeddings = pod.embeddings(TABLES, BATCH, pod.mesh((8,), ("x",)), optimizer="adam")
        for step in range(9):
            ids, _ = batch(step)
            embeddings.update(ids, np.asarray(embeddings.lookup(ids)), 0.01)
            pod.end_step()
            if step == kill_at:
                chip_processes()[0].kill()
        return [rows.tolist() for rows in dense(embeddings)], len(pod.report()["recoveries"])


def test_tables_come_through_faults():
    expected, _ = train()
    assert train(8, checkpoint_every=2, faults=["chip:1,0,0@step=3"]) == (expected, 2)


def test_bad_ids_are_refused_and_nothing_is_lost():
    with Slice("2x2x2", processes=1, quiet=True) as pod:
        table = Table("big", 3 << 30, 4, ids_per_sample=2)
        embeddings = pod.embeddings([table], 8, pod.mesh((8,), ("x",)))
        ids = np.arange(8) + (1 << 31)
        before = np.asarray(embeddings.lookup({"big": ids}))
        for bad, words in [
            ({"big": ids + (np.arange(8) == 2) * (1 << 31)}, "sample 2 .* 'big'"),
            ({"big": ids[:7]}, "7 samples"),
            ({"big": ids / 1}, "integers"),
            ({"big": [[1, 2, 3]] + [[]] * 7}, "room for 2"),
            ({"small": ids}, "big"),
        ]:
            with pytest.raises(BadInput, match=words):
                embeddings.lookup(bad)
        embeddings.update({"big": ids}, before, 1)
        assert before.any() and not np.asarray(embeddings.lookup({"big": ids})).any()
