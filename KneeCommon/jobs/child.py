"""The child process of a `Job`. Run as a script, with the job's folder and the engine's."""

import importlib
import json
import os
import pickle
import sys
import threading
import time
import traceback
from pathlib import Path


def report(share: float, message: str) -> None:
    """Send progress to the parent. Fails, and so ends the work, once the parent is gone."""
    sys.stdout.write(f"\nprogress {json.dumps([share, message])}\n")
    sys.stdout.flush()


def exitWhenWithdrawn(request: Path) -> None:
    """PythonSlicer is a launcher: killing it would leave this process running."""
    while request.exists():
        time.sleep(0.1)
    os._exit(1)


def main(folder: Path, engine: str) -> None:
    """Run the requested function, and leave its result or its failure in the folder."""
    sys.path[0] = engine
    threading.Thread(target=exitWhenWithdrawn, args=[folder / "request"], daemon=True).start()
    from kneecart.errors import KneeCartError  # noqa: PLC0415 - only now on the path

    try:
        name, arguments = pickle.loads((folder / "request").read_bytes())  # noqa: S301
        module, function = name.rsplit(".", 1)
        outcome = getattr(importlib.import_module(module), function)(**arguments, progress=report)
    except KneeCartError as error:
        outcome = error
    except Exception as error:  # noqa: BLE001 - the user sees every failure's cause
        outcome = KneeCartError(f"The step failed unexpectedly: {error!r}")
        outcome.add_note(traceback.format_exc())
    (folder / "outcome").write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
