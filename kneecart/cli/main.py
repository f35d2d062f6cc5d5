"""The command group, and how failures become exit statuses."""

import importlib
import signal
import sys
import threading
from collections import UserDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from kneecart import __version__
from kneecart.errors import KneeCartError, UsageError
from kneecart.workflows.own_process import keep_freed_memory, tune_process

VERBS = {
    "run": "Segment and measure one scan, and write its report.",
    "segment": "Outline the bones, cartilage and menisci in a scan.",
    "correct": "Correct a segmentation by points.",
    "review": "Accept or reject a result, or list what is left to review.",
    "measure": "Measure cartilage and menisci in a label map.",
    "relax": "Map T2 or T1rho.",
    "compare": "Measure the change between two visits.",
    "batch": "Segment and measure a whole study.",
    "summarise": "Give a study's results by group.",
    "train": "Train a method on your own labelled scans.",
    "evaluate": "Score label maps against a reference.",
    "crossval": "Cross-validate a method on your own labelled scans.",
    "edges": "Find 3-D edges in any volume.",
    "corners": "Find 3-D corners in any volume.",
    "sample": "Write simulated knee scans with their labels.",
}
"""Each is the `command` of the module of its name, beside this one, and has this line of help."""
WITH_OWN_THREADS = {"run", "segment", "measure", "compare", "evaluate", "edges", "corners"}
WITH_ARRAYS_OF_ONE_SIZE = {"measure", "compare"}  # the others would need more memory for it


class LazyCommands(UserDict[str, Any]):
    """The `VERBS`, each imported when it is asked for. So none waits for another's libraries."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in self:
            raise KeyError(name)
        return importlib.import_module(f"kneecart.cli.{name}").command


class Commands(click.Group):
    """Exit with 1 and one message for a refusal, and with 2 for a wrong call."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:  # type: ignore[override]
        """Run the command. Without `args` it is the process's own, and not a program's call."""
        if args is None:
            tune_process(own_threads=bool(WITH_OWN_THREADS & set(sys.argv[1:2])))
            if WITH_ARRAYS_OF_ONE_SIZE & set(sys.argv[1:2]):
                keep_freed_memory()
        return super().main(args, *more, **options)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:  # noqa: ARG002
        """List the verbs without importing them."""
        with formatter.section("Commands"):
            formatter.write_dl(list(VERBS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Run the verb."""
        try:
            with _terminating_like_ctrl_c():
                return super().invoke(ctx)
        except KneeCartError as error:
            from kneecart.cli.common import with_flags  # noqa: PLC0415 - not for `--help`

            message = with_flags(str(error), self.commands.get(ctx.invoked_subcommand or ""))
            failure = click.UsageError if isinstance(error, UsageError) else click.ClickException
            raise failure(message) from error
        except BrokenPipeError:
            raise  # click ends quietly, as is usual before `| head`
        except OSError as error:  # such as a file in a scan's folder that may not be read
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(f"{click.format_filename(cause)}.") from error
        except MemoryError as error:
            raise click.ClickException("There is not enough memory for this input.") from error


@contextmanager
def _terminating_like_ctrl_c() -> Iterator[None]:
    """So that drafts are removed. A program that calls a command gets its own handler back."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


@click.group(
    cls=Commands,
    commands=LazyCommands(VERBS),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Segment and measure knee cartilage in MRI. For research, not for diagnosis."""
