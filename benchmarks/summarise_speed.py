"""Time and memory of `kneecart summarise` on a large made-up trial with two visits."""

import resource
import tempfile
from pathlib import Path

import click
from made_up_study import Maker, write_study
from measuring import print_table, timed_process


@click.command(help=__doc__)
@click.option("--knees", default=5000)
@click.option("--both-knees", is_flag=True, help="Every person gives two.")
@click.option("--distinct", default=200, help="The other knees' maps are links to these.")
def main(knees: int, both_knees: bool, distinct: int) -> None:
    """Write the batch's folder, and summarise it in a process of its own."""
    with tempfile.TemporaryDirectory() as temporary:
        batch, output = Path(temporary, "batch"), Path(temporary, "summary")
        maker = Maker.after_a_sample(0)
        write_study(batch, maker, knees, loss=0.1, both_knees=both_knees, distinct=distinct)
        wall, peak = timed_process(
            "-m", "kneecart", "summarise", batch, "-o", output, "--group", "arm"
        )
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print_table("summarise", ["Knees", "Wall, s", "CPU, s", "Peak, GB"], [[knees, wall, cpu, peak]])


if __name__ == "__main__":
    main()
