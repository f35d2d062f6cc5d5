"""The options that `segment`, `run` and `batch` share. Other commands do not import the methods."""

import click

from kneecart.cli import common
from kneecart.methods.table import METHODS

method_option = click.option(
    "--method", type=click.Choice(list(METHODS)), help="Default: the model's, or auto."
)
model_option = click.option(
    "--model", type=common.FILE, help="A model file. Default: the built-in one."
)
meshes_option = click.option("--meshes", is_flag=True, help="Also write the VTP and STL files.")
dicom_seg_option = click.option(
    "--dicom-seg", is_flag=True, help="Also write a DICOM SEG, for a DICOM scan."
)
