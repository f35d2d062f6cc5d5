cmake_minimum_required(VERSION 3.28)

project(KneeCartilage)

set(KneeCartilage_HOMEPAGE "" CACHE STRING "Where the repository is published")
set(KneeCartilage_FILES_URL "" CACHE STRING "Where the repository's files are served as they are")

set(EXTENSION_HOMEPAGE "${KneeCartilage_HOMEPAGE}")
set(EXTENSION_CONTRIBUTORS "KneeCartilage contributors")
set(EXTENSION_DESCRIPTION "Segments and measures cartilage in knee MRI, with no training and no GPU.")
set(EXTENSION_ICONURL "${KneeCartilage_FILES_URL}/Resources/KneeCartilage.png")
set(EXTENSION_SCREENSHOTURLS "${KneeCartilage_FILES_URL}/Resources/Screenshots/segmentation.png ${KneeCartilage_FILES_URL}/Resources/Screenshots/thickness.png")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)
set(EXTENSION_DEPENDS "NA")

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
  RESOURCES kneecart/*.kcmodel kneecart/*.html kneecart/py.typed KneeCommon/*.txt Resources/*.term.json
  )
add_subdirectory(KneeCartilageSeg)
add_subdirectory(KneeFeatureDetect)
add_subdirectory(KneeAAM)

configure_file(KneeCartilage.json KneeCartilage.json @ONLY)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
