"""Install missing Python packages on first use, after asking."""

import importlib
import importlib.metadata
import subprocess
from collections.abc import Collection
from pathlib import Path

import slicer
from packaging.requirements import Requirement

from kneecart.errors import KneeCartError

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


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
        if (slicer.app.majorVersion, slicer.app.minorVersion) >= (5, 12):
            importlib.import_module("slicer.packaging").pip_ensure(
                missing, requester="KneeCartilage", skip_in_testing=False
            )
        elif slicer.util.confirmOkCancelDisplay(f"KneeCartilage needs {wanted}. Install now?"):
            slicer.util.pip_install([str(entry) for entry in missing])
    except subprocess.CalledProcessError as error:
        raise KneeCartError(f"Installing {wanted} failed. Check the network connection.") from error
    except RuntimeError:
        pass  # how pip_ensure says that the user declined
    importlib.invalidate_caches()
    if not all(map(_isInstalled, missing)):
        raise KneeCartError(f"This step needs {wanted}, which was not installed.")


def _isInstalled(requirement: Requirement) -> bool:
    try:
        return importlib.metadata.version(requirement.name) in requirement.specifier
    except importlib.metadata.PackageNotFoundError:
        return False
