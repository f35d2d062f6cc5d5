import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

CMAKE = Path(sys.executable).with_name("cmake")
# Only what our CMake files use of Slicer's.
SLICER_CONFIG = """
set(nothing ${CMAKE_CURRENT_LIST_DIR}/nothing.cmake)
foreach(name USE_FILE EXTENSION_GENERATE_CONFIG EXTENSION_CPACK)
  set(Slicer_${name} ${nothing})
endforeach()
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES ${file} DESTINATION modules/${folder})
  endforeach()
endfunction()
"""
LOAD = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from host import application
modules = Path(sys.argv[2])
for name in sys.argv[3:]:
    application.loadModule(name, modules)
    application.closePanel(application.openPanel(name))
import kneecart, KneeCommon
assert all(Path(package.__file__).is_relative_to(modules) for package in (kneecart, KneeCommon))
"""
LOAD_FIRST = """
import sys
sys.path.insert(0, sys.argv[1])
from host import application
application.start()
before = set(sys.modules)
module = application.loadModule(sys.argv[2])
application.start().startupCompleted.emit()
heavy = {"kneecart", "PIL", "scipy", "SimpleITK"} & (sys.modules.keys() - before)
assert not heavy, f"imported while Slicer starts: {heavy}"
assert f"{sys.argv[2]}Test" in dir(module) and not hasattr(module, f"{sys.argv[2]}FileWriter")
application.closePanel(application.openPanel(sys.argv[2]))
# Slicer lacks these until a step installs them, or has a version that we cannot rely on.
early = {"jinja2", "onnx", "onnxruntime", "pydicom", "sklearn", "torch"} & sys.modules.keys()
assert not early, early
"""


def test_the_installed_extension_is_complete_and_loads(tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (tmp_path / "nothing.cmake").touch()
    subprocess.run(
        [
            CMAKE,
            "-S",
            ROOT,
            "-B",
            tmp_path / "build",
            f"-DSlicer_DIR={tmp_path}",
        ],
        check=True,
    )
    subprocess.run([CMAKE, "--install", tmp_path / "build", "--prefix", tmp_path], check=True)
    installed = tmp_path / "modules"
    names = [folder.name for folder in ROOT.glob("Knee*") if (folder / "CMakeLists.txt").exists()]
    assert sorted(file.stem for file in installed.glob("*.py")) == sorted(names)
    for folder in ("kneecart", "KneeCommon", *names):
        for file in (ROOT / folder).rglob("*.*"):
            if file.suffix != ".pyc" and file.name != "CMakeLists.txt":
                assert (
                    installed / file.relative_to(ROOT / folder if folder in names else ROOT)
                ).exists()
    assert len(list(installed.glob("Resources/*.term.json"))) == 2
    subprocess.run(
        [sys.executable, "-c", LOAD, ROOT / "Testing", installed, *names], check=True, cwd=tmp_path
    )
    assert all((installed / "Resources" / "Icons" / f"{name}.png").exists() for name in names)


def test_the_catalogue_can_read_the_entry_and_the_addresses_as_plain_text():
    entry = json.loads((ROOT / "KneeCartilage.json").read_bytes())
    text = (ROOT / "CMakeLists.txt").read_text()
    stated = dict(re.findall(r'^set\(EXTENSION_(\w+) "([^"$]+)"\)$', text, re.MULTILINE))
    assert re.search(r"project\s*\(\s*(\w+)", text, re.IGNORECASE)[1] == "KneeCartilage"
    assert {"$schema", "category"} <= entry.keys()
    assert "scm_revision" not in entry  # with one, the whole history counts towards 100 MB
    assert re.fullmatch(r"https://.+/Slicer\w+\.git", entry["scm_url"])
    assert entry["scm_url"] == f"{stated['HOMEPAGE']}.git"
    assert entry["build_dependencies"] == stated["DEPENDS"].split()
    for address in (stated["ICONURL"], *stated["SCREENSHOTURLS"].split()):
        assert (ROOT / address.removeprefix(f"{stated['HOMEPAGE']}/raw/main/")).is_file()


@pytest.mark.parametrize("name", ["KneeAAM", "KneeCartilageSeg", "KneeFeatureDetect"])
def test_each_module_loads_first_from_a_checkout(name, tmp_path):
    """With no site folder's help: there, an editable install would supply the engine."""
    path = os.pathsep.join(entry for entry in sys.path if "site-packages" in entry)
    command = [sys.executable, "-S", "-c", LOAD_FIRST, ROOT / "Testing", name]
    assert (
        subprocess.run(
            command, check=False, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}
        ).returncode
        == 0
    )
