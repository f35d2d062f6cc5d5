"""The tests and intervals of `summarise`, on many made-up studies with and without an effect."""

import click
import numpy as np
from made_up_study import WORN, Maker
from measuring import print_table

from kneecart.image.volume import Array
from kneecart.statistics.estimates import difference, estimate
from kneecart.statistics.permutation import permutation_test

KNEES, LOSS, PERMUTATIONS = 40, 0.2, 99  # the loss is in mm
MISSING = 0.1  # the share of knees in which a random part is withheld
_knee = np.arange(KNEES)
DESIGNS = {
    "One knee each": (_knee, _knee % 2 == 0),
    "Both knees in one arm": (_knee // 2, _knee // 2 % 2 == 0),
    "One knee in each arm": (_knee // 2, _knee % 2 == 0),
    "All three mixed": (np.where(_knee < 28, _knee // 2, _knee), _knee % 6 < 3),
}
"""Each knee's person, and whether it is in the arm with the loss."""


def one_study(maker: Maker, people: Array, first: Array, loss: float, seed: int) -> list[np.bool_]:
    """What one study shows, in the order of the printed columns."""
    maps, worn = maker.changes(people, loss * first), maker.regions[WORN]
    means = maps[:, worn].mean(1, keepdims=True, dtype=float)
    for knee in np.flatnonzero(maker.rng.random(KNEES) < MISSING):
        maps[knee, maker.regions[maker.rng.choice(list(maker.regions))]] = np.nan
    known = np.isfinite(maker.template["thickness"])
    found = permutation_test(maps[:, known], people, first, PERMUTATIONS, seed).p <= 0.05
    arm, between = (
        estimate(means[first], people[first], seed),
        difference(means, people, first, seed),
    )
    true_srm = -loss / maker.sd_of_mean(WORN)
    return [
        found[worn[known]].any() if loss else found.any(),
        between.p[0] < 0.05,
        *(
            low[0] <= truth <= high[0]
            for (low, high), truth in (
                (arm.interval, -loss), (arm.srm_interval, true_srm), (between.interval, -loss),
            )
        ),
    ]  # fmt: skip


@click.command(help=__doc__)
@click.option("--repeats", default=1000, help="Studies with no effect; a quarter as many have one.")
def main(repeats: int) -> None:
    """Print how often each test shows a difference, and each interval holds the truth."""
    maker = Maker.after_a_sample(0)
    header = ["Design", "Map test", "Region test", "Mean held", "SRM held", "Difference held"]
    for loss, count in ((0.0, repeats), (LOSS, repeats // 4)):
        rows = []
        for name, design in DESIGNS.items():
            shares = np.mean([one_study(maker, *design, loss, seed) for seed in range(count)], 0)
            rows.append([name, *(f"{100 * share:.1f}" for share in shares)])
        print_table(f"Percent of {count} studies with a loss of {loss} mm in {WORN}", header, rows)


if __name__ == "__main__":
    main()
