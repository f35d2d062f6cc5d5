import subprocess
import sys
from pathlib import Path

import pytest

from kneecart.cli import main


@pytest.mark.parametrize(
    ("call", "unneeded"),
    [
        ("--help", {"numpy", "scipy", "SimpleITK", "vtkmodules", "tqdm"}),
        ("edges --help", {"vtkmodules", "jinja2", "onnxruntime", "pydicom", "kneecart.methods"}),
    ],
)
def test_a_call_imports_only_what_it_needs(call, unneeded):
    code = (
        "import sys; from kneecart.cli.main import main\n"
        "main(standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, *call.split()], text=True)
    assert output.startswith("Usage:")
    assert not unneeded & set(output.splitlines()[-1].split())


def test_every_command_is_listed():
    files = Path(main.__file__).parent.glob("*.py")
    commands = {file.stem for file in files if "@click.command(" in file.read_text("utf-8")}
    assert commands == set(main.VERBS)
