"""Packages are installed on first use, after asking, and never in place of Slicer's own."""

import importlib.metadata
import sys
import types
from pathlib import Path

import pytest
import slicer

from kneecart import KneeCartError
from KneeCommon.jobs import packages


@pytest.fixture
def installed(monkeypatch):
    versions = {"numpy": "1.26.4", "pydicom": "2.4.4"}

    def version(name):
        if name not in versions:
            raise importlib.metadata.PackageNotFoundError(name)
        return versions[name]

    monkeypatch.setattr(importlib.metadata, "version", version)
    return versions


@pytest.mark.parametrize("accepted", [True, False])
def test_missing_packages_are_installed_only_after_asking(monkeypatch, installed, accepted):
    asked = []

    def pip_ensure(requirements, constraints, requester, skip_in_testing):
        asked.append([requirement.name for requirement in requirements])
        assert constraints.read_text().split() == ["numpy==1.26.4", "pydicom==2.4.4"]
        if not accepted:
            raise RuntimeError("declined")
        installed["onnxruntime"] = "1.30"

    monkeypatch.setitem(
        sys.modules, "slicer.packaging", types.SimpleNamespace(pip_ensure=pip_ensure)
    )
    if accepted:
        packages.ensurePackages(["onnxruntime"])
        packages.ensurePackages(["onnxruntime"])
    else:
        with pytest.raises(KneeCartError, match="needs onnxruntime"):
            packages.ensurePackages(["onnxruntime"])
    assert asked == [["onnxruntime"]]


def test_slicer_5_10_gets_a_highdicom_that_fits_its_pydicom(monkeypatch, installed):
    def pip_install(arguments):
        assert arguments[:2] == ["highdicom>=0.22", "-c"]
        assert "pydicom==2.4.4" in Path(arguments[2]).read_text()
        installed["highdicom"] = "0.22.0"

    monkeypatch.setattr(slicer, "app", types.SimpleNamespace(majorVersion=5, minorVersion=10))
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: True)
    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    packages.ensurePackages(["highdicom"])
    assert "highdicom" in installed


def test_pytorch_comes_from_its_extension_and_an_older_one_is_left_alone(monkeypatch, installed):
    class PyTorchUtilsLogic:
        def installTorch(self, askConfirmation=False, torchVersionRequirement=None):
            assert (askConfirmation, torchVersionRequirement) == (True, ">=2.9")
            installed["torch"] = "2.9.1+cpu"

    with pytest.raises(KneeCartError, match="Extensions Manager"):
        packages.ensurePackages(["torch"])
    extension = types.SimpleNamespace(PyTorchUtilsLogic=PyTorchUtilsLogic)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    packages.ensurePackages(["torch"])
    installed["torch"] = "2.2.2"
    with pytest.raises(KneeCartError, match=r"2\.2\.2 is installed"):
        packages.ensurePackages(["torch"])
