"""Options and output that the verbs share."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from kneecart.errors import KneeCartError
from kneecart.labels.schemes import SCHEMES
from kneecart.progress import Progress
from kneecart.settings import Setting, as_text, describe_settings


class UsablePath(click.Path):
    """A path that may be missing, but is no empty text, too long, a loop of links or barred."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """An empty text, as from a script's unset variable, would mean the current folder."""
        if value == "":
            self.fail("it is empty.", param, ctx)
        try:
            Path(value).stat()
        except (FileNotFoundError, NotADirectoryError):
            pass  # whoever reads or writes it says so
        except OSError as error:
            raise KneeCartError(f"Cannot use {value}: {error.strerror}.") from error
        return super().convert(value, param, ctx)


PATH = UsablePath(path_type=Path)
FILE = UsablePath(dir_okay=False, path_type=Path)
FOLDER = UsablePath(file_okay=False, path_type=Path)


def _parse_settings(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    for name, equals, _ in pairs:
        if not equals:
            raise click.BadParameter(f"'{name}' is not NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _parse_maps(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Path]:
    maps = {}
    for name, _, file in (text.partition("=") for text in given):
        if not file:
            raise click.BadParameter(f"'{name}' is not NAME=FILE, such as T2=t2.nrrd.")
        if name in maps:
            raise click.BadParameter(f"Two maps are called {name}.")
        maps[name] = Path(os.path.expanduser(file))  # noqa: PTH111 - `Path`'s fails at an unknown user
    return maps


def maps_option(flag: str, description: str) -> Callable[..., Any]:
    """An option such as `--map NAME=FILE`, which may be repeated and gives the argument `maps`."""
    name = f"{flag.lstrip('-').replace('-', '_')}s"
    return click.option(
        flag, name, multiple=True, metavar="NAME=FILE", callback=_parse_maps, help=description
    )


settings_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=_parse_settings,
    help="Change a setting listed below. May be repeated.",
)  # fmt: skip
side_option = click.option(
    "--side", type=click.Choice(["left", "right"]), help="Overrides what the anatomy shows."
)
labels_side_option = click.option(
    "--side", type=click.Choice(["left", "right"]), help="For labels that do not show it."
)
series_option = click.option(
    "--series",
    help="Number, UID or part of a description, where a folder holds several DICOM series.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Also replace outputs that were edited, or are not ours."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the measures and findings as JSON."
)
scheme_option = click.option(
    "--scheme", help=f"The labels' numbering: {', '.join(SCHEMES)}, or your own such as 1=FC,2=TC. "
    "Named segments need none.",
)  # fmt: skip


def detector_options(command: Callable[..., None]) -> Callable[..., None]:
    """The input of `edges` and `corners`."""
    for option in (
        settings_option,
        series_option,
        click.option("--roi", type=FILE, help="Only inside this Slicer ROI (.mrk.json)."),
        click.option("--mask", type=FILE, help="A label map outside which SCAN counts as 0."),
        click.option(
            "--segment",
            help="A name or value in the mask; without a mask, in SCAN, whose shape is then used.",
        ),
        click.argument("scan", type=PATH),
    ):
        command = option(command)
    return command


def with_flags(message: str, command: click.Command | None) -> str:
    """Put the command's flags in place of the arguments that a message names in backticks."""
    for parameter in command.params if command else ():
        if isinstance(parameter, click.Option):
            message = message.replace(f"`{parameter.name}`", max(parameter.opts, key=len))
    return message


def echo_message(message: str, *, err: bool = False) -> None:
    """Print a message of the engine's, which may name arguments, and files that are no text."""
    command = click.get_current_context().command
    click.echo(click.format_filename(with_flags(message, command)), err=err)


def _example(setting: Setting) -> str:
    return "FILE" if setting.reads else "|".join(setting.choices) or as_text(setting.default)


def settings_help(classes: Mapping[str, Any]) -> str:
    """The settings of each class under its heading, for a command's epilogue."""
    return "\n\n".join(
        f"\b\n{heading}:\n"
        + "\n".join(
            f"  {setting.name}={_example(setting)}"
            + (f" (default {setting.default})" if setting.choices else "")
            + f"\n      {setting.description}"
            for setting in describe_settings(settings_class).values()
        )
        for heading, settings_class in classes.items()
    )


@contextmanager
def progress_bar(*, log: bool = False) -> Iterator[Progress]:
    """A bar on standard error, where that is a terminal; elsewhere, with `log`, a line a step."""
    layout = "{percentage:3.0f}%|{bar:25}| {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False) as bar:
        last = None

        def show(share: float, message: str) -> None:
            nonlocal last
            bar.n = min(share, 1.0)
            bar.set_description_str(click.format_filename(message))
            if log and bar.disable and message != last:
                click.echo(click.format_filename(message), err=True)
            last = message

        yield show
