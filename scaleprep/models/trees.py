"""Boosted trees. LightGBM grows them, and they are then plain arrays that need nothing of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scaleprep.arrays import Numbers
from scaleprep.kernels import Bytes, Floats
from scaleprep.kernels import trees as k
from scaleprep.models.base import softmax
from scaleprep.models.features import MISSING

_LEAVES = 31
_MANY_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Trees:
    nodes: NDArray[np.int32]
    subsets: Bytes
    values: Floats
    outputs: int

    @classmethod
    def grown(
        cls, codes: Bytes, goal: Numbers, classes: int | None, nominal: list[int], seed: int
    ) -> "Trees":
        """From a row of codes for each row, and its class or, with no classes, its number."""
        import lightgbm

        matrix = codes.astype(np.float32)
        for column in set(range(codes.shape[1])).difference(nominal):
            matrix[codes[:, column] == MISSING, column] = np.nan
        outputs = classes if classes and classes > 2 else 1
        objective = "regression" if not classes else "multiclass" if outputs > 1 else "binary"
        # With many rows, fewer and longer steps get as far.
        rounds, rate = (50, 0.25) if len(goal) >= _MANY_ROWS else (100, 0.1)
        options = {
            "objective": objective,
            "num_class": outputs,
            "num_leaves": _LEAVES,
            "learning_rate": rate,
            "min_data_in_leaf": int(np.clip(len(goal) // 20, 1, 20)),
            "min_data_per_group": int(np.clip(len(goal) // 20, 1, 100)),
            "min_data_in_bin": 1,
            # Otherwise columns of many categories win splits by fitting noise.
            "max_cat_threshold": 12,
            "cat_l2": min(len(goal) / 100, 100),
            "cat_smooth": min(len(goal) / 100, 10),
            "max_delta_step": 3 if classes else 0,
            "max_bin": 256,
            "bin_construct_sample_cnt": 50_000,
            "force_row_wise": True,
            "num_threads": 1,
            "seed": seed,
            "verbose": -1,
        }
        data = lightgbm.Dataset(matrix, goal, categorical_feature=nominal, params=options)
        return cls._of(lightgbm.train(options, data, rounds).dump_model()["tree_info"], outputs)

    @classmethod
    def _of(cls, trees: list[dict[str, Any]], outputs: int) -> "Trees":
        nodes = np.full((len(trees), _LEAVES - 1, len(k.TREE_FIELDS)), -1, np.int32)
        values, subsets = np.zeros((len(trees), 2 * _LEAVES)), list[Bytes]()

        def number(tree: int, node: dict[str, Any]) -> int:
            if "split_index" not in node:
                own = _LEAVES + node["leaf_index"] if trees[tree]["num_leaves"] > 1 else 0
                values[tree, own] = node["leaf_value"]
                return int(own)
            children = node["left_child"], node["right_child"]
            limit, shift, subset = 0, 0, -1
            if node["decision_type"] == "==":
                subset = len(subsets)
                subsets.append(np.zeros(256, np.uint8))
                subsets[-1][[int(code) for code in node["threshold"].split("||")]] = 1
            else:
                # If training had no gaps in the column, they go the way of most rows.
                left, right = (one.get("leaf_count", one.get("internal_count")) for one in children)
                shift = node["default_left"] if node["missing_type"] == "NaN" else left > right
                limit = math.floor(min(max(node["threshold"], -1), MISSING - 1)) + shift
            fields = [node["split_feature"], limit, shift, subset]
            nodes[tree, node["split_index"]] = *fields, *(number(tree, one) for one in children)
            return int(node["split_index"])

        for index, tree in enumerate(trees):
            number(index, tree["tree_structure"])
        return cls(nodes, np.array(subsets, np.uint8).reshape(-1, 256), values, outputs)

    @classmethod
    def from_plain(cls, plain: dict[str, Any], columns: int) -> "Trees":
        trees = cls(**plain)
        used = trees.nodes[trees.nodes[..., k.COLUMN] >= 0]
        if not (
            trees.subsets.shape[1:] == (256,)
            and len(trees.values) == len(trees.nodes)
            and min(trees.outputs, trees.values.shape[1]) > 0
            and (used[:, [k.COLUMN, k.SUBSET]] < [columns, len(trees.subsets)]).all()
            and (used[:, [k.LEFT, k.RIGHT]].astype(np.uint8) < trees.values.shape[1]).all()
        ):
            raise ValueError("a tree points outside itself")
        return trees

    def scores(self, codes: Bytes) -> Floats:
        """`codes` has a row for each column."""
        scores = np.zeros((self.outputs, codes.shape[1]))
        k.add_scores(np.ascontiguousarray(codes), self.nodes, self.subsets, self.values, scores)
        return scores

    def probabilities(self, codes: Bytes) -> Floats:
        scores = self.scores(codes)
        return softmax(scores if self.outputs > 1 else np.vstack([np.zeros_like(scores), scores]))
