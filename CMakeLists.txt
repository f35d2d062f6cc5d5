cmake_minimum_required(VERSION 3.28)

project(KneeCartilage)

# The catalogue reads the addresses as literal text, so they cannot be built from variables.
# docs/architecture.md says what to put in place of example.org.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerKneeCartilage")
set(EXTENSION_CONTRIBUTORS "KneeCartilage contributors")
set(EXTENSION_DESCRIPTION "Segments and measures cartilage in knee MRI, with no training and no GPU.")
set(EXTENSION_ICONURL "https://example.org/SlicerKneeCartilage/raw/main/Resources/KneeCartilage.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerKneeCartilage/raw/main/Resources/Screenshots/segmentation.png https://example.org/SlicerKneeCartilage/raw/main/Resources/Screenshots/thickness.png")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Installs the files that match the patterns into the folder that all scripted modules share.
macro(knee_install name)
  cmake_parse_arguments(KNEE "" "" "SCRIPTS;RESOURCES;OPTIONS" ${ARGN})
  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${KNEE_SCRIPTS})
  file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${KNEE_RESOURCES})
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources} ${KNEE_OPTIONS})
endmacro()

macro(knee_module name)
  knee_install(${name} SCRIPTS *.py RESOURCES Resources/* OPTIONS WITH_GENERIC_TESTS)
  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${name}.py SLICER_ARGS --no-main-window)
  endif()
endmacro()

knee_install(KneeCartilageShared
  SCRIPTS kneecart/*.py KneeCommon/*.py
  RESOURCES kneecart/*.kcmodel kneecart/*.html kneecart/*.js kneecart/py.typed
    KneeCommon/*.txt Resources/*.term.json
  )
add_subdirectory(KneeCartilageSeg)
add_subdirectory(KneeFeatureDetect)
add_subdirectory(KneeAAM)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
