"""The command group, and how failures become exit statuses."""

import importlib
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kneecart import __version__
from kneecart.cli.common import with_flags
from kneecart.errors import KneeCartError, UsageError

VERBS = (
    "run", "segment", "measure", "compare", "batch", "train", "evaluate", "edges", "corners",
    "sample", "relax", "correct", "summarise", "review",
)  # fmt: skip
"""Each is the `command` of the module of its name, beside this one."""


class Commands(click.Group):
    """Exit with 1 and one message for a refusal, and with 2 for a wrong call."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the verb."""
        try:
            with _terminating_like_ctrl_c():
                return super().invoke(ctx)
        except KneeCartError as error:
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


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Segment and measure knee cartilage in MRI. For research, not for diagnosis."""


for verb in VERBS:
    main.add_command(importlib.import_module(f"kneecart.cli.{verb}").command)
