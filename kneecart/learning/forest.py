"""A random forest for two classes, grown by scikit-learn and evaluated with NumPy.

As plain arrays it needs no pickle, and segmenting needs no scikit-learn.
"""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.learning.libraries import import_scikit_learn
from kneecart.learning.stored import StoredArrays
from kneecart.settings import thread_count

DEPTH, LEAVES, SAMPLES_PER_TREE = 16, 1000, 50_000
BLOCK = 2000  # rows; so that a block's nodes stay in the processor's cache


@dataclass(frozen=True)
class RandomForest(StoredArrays):
    """The nodes of all trees, in one list.

    A leaf is both of its own children, so that every sample can take `DEPTH` steps in every tree.
    """

    roots: Array
    """`(trees,)`: the node at which each tree starts."""
    feature: Array
    threshold: Array
    children: Array
    """`(nodes, 2)`: the next node if the feature is at most the threshold, and if it is above."""
    share: Array
    """`(nodes,)`: the share of the class `True` among the node's training samples."""

    @classmethod
    def train(cls, features: Array, labels: Array, trees: int, seed: int) -> "RandomForest":
        """Grow `trees` trees on bootstrap samples of `(samples, features)` and boolean labels."""
        forest = import_scikit_learn("ensemble").RandomForestClassifier(
            trees, max_depth=DEPTH, max_leaf_nodes=LEAVES, min_samples_leaf=8, random_state=seed,
            max_samples=min(SAMPLES_PER_TREE, len(labels)), n_jobs=thread_count(),
        )  # fmt: skip
        grown = [estimator.tree_ for estimator in forest.fit(features, labels).estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
        children = []
        for root, tree in zip(roots, grown, strict=True):
            both = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(both < 0, np.arange(len(both))[:, None], both))
        shares = [tree.value[:, 0] @ forest.classes_ / tree.value[:, 0].sum(1) for tree in grown]
        return cls(
            roots.astype(np.int32),
            np.concatenate([np.maximum(tree.feature, 0) for tree in grown]).astype(np.uint8),
            np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
            np.vstack(children).astype(np.int32),
            np.concatenate(shares).astype(np.float16),
        )

    def __call__(self, features: Array) -> Array:
        """Give the probability of the class `True` for `(..., features)`, as `(...)`."""
        rows = np.ascontiguousarray(features, np.float32).reshape(-1, features.shape[-1])
        feature, children = self.feature.astype(np.intp), self.children.astype(np.intp).ravel()
        share, result = self.share.astype(np.float32), np.empty(len(rows), np.float32)
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            offsets = np.arange(len(block)) * block.shape[1]
            nodes = np.repeat(self.roots.astype(np.intp)[:, None], len(block), 1)
            for _ in range(DEPTH):
                above = block.take(feature.take(nodes) + offsets) > self.threshold.take(nodes)
                nodes = children.take(2 * nodes + above)
            result[start : start + BLOCK] = share.take(nodes).mean(0)
        return result.reshape(features.shape[:-1])
