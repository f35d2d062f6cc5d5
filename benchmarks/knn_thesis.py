"""The thesis's experiments on the benchmark cohort. Stop it at any time: it resumes from WORK."""

import multiprocessing
import os
from pathlib import Path
from typing import Any

import click
import numpy as np
from knn_runs import KEYS, Run, Training, score, train
from measuring import FOLDER, ONE_CORE, print_table
from scipy.stats import ttest_rel

from kneecart.settings import thread_count

ALL, FEW = 23, 5  # test scans, if the cohort has that many
DEFAULT = Training("default")
SAMPLINGS = {
    name: Training(name, "thesis", {"subsampling": name, "index": "cells"})
    for name in ("uniform", "gaussian", "vc-sparse", "vc-dense")
}
HEADLINE = [Run("default", DEFAULT, ALL)]
COMPARISON = [Run(name, training, ALL) for name, training in SAMPLINGS.items()]
VARIED = [
    Run("default", DEFAULT, FEW),
    *(Run(f"k {k}", DEFAULT, FEW, {"k": k}) for k in (50, 10)),
    *(Run(f"threshold {t}", DEFAULT, FEW, {"threshold": t}) for t in (0.3, 0.7, 0.9)),
    Run("halved slices", Training("halved", halved=True), FEW),
]
# One small plate, and no exact tree (a bound of 0), which would take hours.
BOUNDS = [
    Run("cells", DEFAULT, FEW, plates=("MTC",)),
    *(
        Run(f"error bound {e}", DEFAULT, FEW, {"index": "kd-tree", "error_bound": e}, ("MTC",))
        for e in (3, 2, 1)
    ),
]
INDEXES = [
    Run("default", DEFAULT, 2),
    Run("default on the k-d tree", DEFAULT, 2, {"index": "kd-tree"}),
]
EXPERIMENTS = {
    "headline": HEADLINE,
    "comparison": COMPARISON,
    "varied": VARIED,
    "indexes": INDEXES,
    "bounds": BOUNDS,
}

Results = list[dict[str, Any]]


def column(results: Results, stage: str, key: str, measure: str = "dice") -> list[float]:
    """One measure of one plate in every scan, at the `stage` before or after alignment."""
    return [result[stage][key][measure] for result in results]


def print_scores(title: str, runs: list[Run], results: list[Results]) -> None:
    """Mean Dice (SD) before and after alignment, with the other measures of FC and the costs."""
    keys = runs[0].plates
    rows = []
    for run, scores in zip(runs, results, strict=True):
        for stage in ("before", "after"):
            dice = [column(scores, stage, key) for key in keys]
            others = [
                np.mean(column(scores, stage, keys[0], m)) for m in ("sensitivity", "specificity")
            ]
            costs = [
                f"{np.mean([r[c] for r in scores]):,.1f}"
                for c in ("total_s", "search_s", "queries")
            ]
            cells = [f"{np.mean(d):.3f} ({np.std(d, ddof=1):.3f})" for d in dice]
            rows.append(
                [
                    run.name,
                    stage,
                    *cells,
                    others[0],
                    f"{others[1]:.5f}",
                    *costs,
                    sum("refused" in r for r in scores),
                ]
            )
    rest = [
        f"{keys[0]} sensitivity",
        f"{keys[0]} specificity",
        "CPU s",
        "of which search",
        "Queries",
        "Refused",
    ]
    print_table(title, ["Run", "Alignment", *keys, *rest], rows)


def print_tests(results: list[Results]) -> None:
    """Table 4.4: two-sided paired t-tests of VC sparse after alignment against all others."""
    sparse = results[list(SAMPLINGS).index("vc-sparse")]
    rows = []
    for name, scores in zip(SAMPLINGS, results, strict=True):
        for stage in ("before",) if scores is sparse else ("before", "after"):
            pairs = [(column(sparse, "after", key), column(scores, stage, key)) for key in KEYS]
            rows.append(
                [
                    name,
                    stage,
                    *(
                        f"{np.mean(a) - np.mean(b):+.3f}, p {ttest_rel(a, b).pvalue:.2g}"
                        for a, b in pairs
                    ),
                ]
            )
    print_table("VC sparse after alignment, less each other", ["Against", "Alignment", *KEYS], rows)


@click.command(help=__doc__)
@click.argument("cohort", type=FOLDER)
@click.argument("work", type=Path)
@click.option("--only", multiple=True, type=click.Choice(list(EXPERIMENTS)))
@click.option("--jobs", type=click.IntRange(1), default=thread_count())
def main(cohort: Path, work: Path, only: tuple[str, ...], jobs: int) -> None:
    """Run each experiment in `jobs` processes of one core each, and print its table."""
    images = sorted(cohort.glob("test/images/*"))
    os.environ.update(ONE_CORE)
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        for experiment in only or EXPERIMENTS:
            runs = EXPERIMENTS[experiment]
            trainings = {run.training.name: run.training for run in runs}.values()
            pool.starmap(train, [(training, cohort, work) for training in trainings], 1)
            started = [
                pool.starmap_async(score, [(run, i, work) for i in images[: run.scans]], 1)
                for run in runs
            ]
            results = [job.get() for job in started]
            print_scores(experiment, runs, results)
            if runs is COMPARISON:
                print_tests(results)


if __name__ == "__main__":
    main()
