import json
import pathlib

import numpy as np
import qt
from host import pythonqt
from support import SHARED, needs_shared


@needs_shared
def test_the_adapter_agrees_with_real_pythonqt():
    recorded = json.loads((SHARED / "pythonqt_behaviour.json").read_text())
    results = {}
    for statement in recorded["results"]:
        names = {"qt": qt, "np": np, "pathlib": pathlib}
        exec(recorded["setup"], names)  # noqa: S102
        try:
            exec(statement, names)  # noqa: S102
            results[statement] = repr(names["r"])
        except Exception as error:  # noqa: BLE001
            results[statement] = f"!{type(error).__name__}"
    pythonqt.faults.clear()
    assert results == recorded["results"]


def test_misspelt_signals_and_failing_slots_are_faults():
    button = qt.QPushButton("a")
    button.connect("clikced()", print)
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    assert list(map(type, pythonqt.faults)) == [ValueError, ZeroDivisionError]
    pythonqt.faults.clear()
