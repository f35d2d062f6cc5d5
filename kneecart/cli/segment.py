"""`kneecart segment`."""

import json
from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common, segmenting_options
from kneecart.methods.table import METHODS
from kneecart.workflows.segment.result import remarks


@click.command(
    "segment",
    epilog=common.settings_help({f"Settings of {name}": m.settings for name, m in METHODS.items()}),
)
@click.argument("scan", type=common.PATH)
@click.option(
    "-o",
    "--output",
    required=True,
    type=common.FILE,
    help="A .seg.nrrd, .nrrd, .nii.gz, .nii or .mha file; for a DICOM scan also .dcm, a SEG.",
)
@segmenting_options.method_option
@segmenting_options.model_option
@common.side_option
@common.series_option
@common.settings_option
@click.option("--picture", type=common.FILE, help="Also write a PNG of slices with outlines.")
@click.option("--json", "as_json", is_flag=True, help="Print side, volumes and findings as JSON.")
@common.overwrite_option
def command(scan: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Segment the knee in SCAN: a DICOM folder, or a NRRD, NIfTI or MetaImage file."""
    with common.progress_bar() as progress:
        summary = kneecart.segment(scan, output, progress=progress, **options).summary()
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    common.echo_message("\n".join(remarks(summary)))
    for key, volume in summary["volumes_mm3"].items():
        click.echo(f"{key:>8} {volume:9.0f} mm3")
    click.echo(f"Wrote {click.format_filename(output)}")
