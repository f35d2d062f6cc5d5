"""Install missing Python packages on first use, after asking, and leave Slicer's own alone."""

import importlib
import importlib.metadata
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import slicer
from packaging.requirements import Requirement

from kneecart.errors import KneeCartError

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
BATCH_PACKAGES = ("filelock", "jinja2", "onnxruntime", "python-dateutil")
BUNDLED = ("numpy", "scipy", "pydicom", "pillow", "SimpleITK", "vtk")
"""Slicer and other extensions rely on these, so pip must fit new packages to their versions."""


def ensurePackages(names: Collection[str]) -> None:
    """Install those of the named packages that are missing or too old, after asking the user.

    The versions are those in requirements.txt. Raises `KneeCartError` if the user declines or the
    installation fails.
    """
    lines = REQUIREMENTS.read_text(encoding="utf-8").splitlines()
    listed = [Requirement(line) for line in lines if not line.startswith("#")]
    missing = [entry for entry in listed if entry.name in names and not _isInstalled(entry)]
    if not missing:
        return
    wanted = ", ".join(entry.name for entry in missing)
    try:
        if torch := next((entry for entry in missing if entry.name == "torch"), None):
            _installPyTorch(torch)
        if others := [entry for entry in missing if entry is not torch]:
            _installWithPip(others)
    except subprocess.CalledProcessError as error:
        raise KneeCartError(
            f"Installing {wanted} failed. The network may be down, or there is no version for "
            "this computer that fits Slicer's own packages."
        ) from error
    importlib.invalidate_caches()
    if not all(map(_isInstalled, missing)):
        raise KneeCartError(f"This step needs {wanted}, which was not installed.")


def _installWithPip(requirements: Sequence[Requirement]) -> None:
    pins = [f"{name}=={version}\n" for name in BUNDLED if (version := _installedVersion(name))]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(pins), encoding="utf-8")
        if (slicer.app.majorVersion, slicer.app.minorVersion) < (5, 12):
            wanted = ", ".join(entry.name for entry in requirements)
            if slicer.util.confirmOkCancelDisplay(f"KneeCartilage needs {wanted}. Install now?"):
                slicer.util.pip_install([*map(str, requirements), "-c", str(constraints)])
            return
        try:
            importlib.import_module("slicer.packaging").pip_ensure(
                requirements, constraints=constraints, requester="KneeCartilage",
                skip_in_testing=False,
            )  # fmt: skip
        except RuntimeError:
            return  # how pip_ensure says that the user declined


def _installPyTorch(requirement: Requirement) -> None:
    """Through the PyTorch extension, which picks the build that suits this computer."""
    if version := _installedVersion("torch"):
        raise KneeCartError(
            f"This step needs {requirement}, and {version} is installed. Other extensions may rely "
            "on that: replace it in the module PyTorch Utils, and restart Slicer."
        )
    try:
        extension = importlib.import_module("PyTorchUtils")
    except ModuleNotFoundError as error:
        raise KneeCartError(
            "This step needs PyTorch. Install the extension PyTorch in the Extensions Manager, "
            "and restart Slicer."
        ) from error
    extension.PyTorchUtilsLogic().installTorch(
        askConfirmation=True, torchVersionRequirement=str(requirement.specifier)
    )


def _installedVersion(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _isInstalled(requirement: Requirement) -> bool:
    version = _installedVersion(requirement.name)
    return version is not None and requirement.specifier.contains(version, prereleases=True)
