"""The self-tests can fail. That they pass is tested with each module."""

import sys

import pytest

from kneecart import KneeCartError
from KneeCommon.panels.panel import Panel


def selfTest(name):
    return getattr(sys.modules[name], f"{name}Test")()


@pytest.mark.parametrize("name", ["KneeAAM", "KneeCartilageSeg", "KneeFeatureDetect"])
def test_a_panel_that_does_not_open_fails_its_self_test(name, monkeypatch):
    monkeypatch.setattr(Panel, "setup", lambda _: pytest.fail("the form is broken"))
    with pytest.raises(pytest.fail.Exception, match="the form is broken"):
        selfTest(name).runTest()


def test_a_missing_built_in_model_fails_kneeaams(monkeypatch, tmp_path):
    test = selfTest("KneeAAM")
    test.setUp()
    sys.modules["KneeAAMLib.modelLogic"]._loadAppearanceModel.cache_clear()
    monkeypatch.setattr("kneecart.methods.table.BUILTIN", tmp_path)
    with pytest.raises(KneeCartError, match="does not exist"):
        test.test_fitsAndFusesASimulatedLeftKnee()
