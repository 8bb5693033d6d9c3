cmake_minimum_required(VERSION 3.20.6...3.28)

project(AortaFlow)

set(AortaFlow_REPOSITORY "" CACHE STRING "Web address of the published repository, without .git")

set(EXTENSION_HOMEPAGE "${AortaFlow_REPOSITORY}")
set(EXTENSION_CONTRIBUTORS "The AortaFlow contributors")
set(EXTENSION_DESCRIPTION "Finds the aorta in 4D flow MRI and shows how hard the blood rubs on its wall, with its flow and diameter. For research use.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
if(AortaFlow_REPOSITORY)
  set(EXTENSION_ICONURL "${AortaFlow_REPOSITORY}/raw/main/Resources/AortaFlow.png")
  set(EXTENSION_SCREENSHOTURLS "${AortaFlow_REPOSITORY}/raw/main/Resources/Screenshots/wss.png")
  configure_file(Resources/AortaFlow.json.in AortaFlow.json @ONLY)  # the entry for Slicer's catalogue
endif()
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Slicer ships only the files that it is given, so a module's library and resources are listed whole.
function(aortaflow_module name)
  set(here "${CMAKE_CURRENT_SOURCE_DIR}")
  file(GLOB_RECURSE scripts RELATIVE "${here}" CONFIGURE_DEPENDS "${here}/${name}Lib/*.py")
  file(GLOB_RECURSE resources RELATIVE "${here}" CONFIGURE_DEPENDS "${here}/Resources/*" "${here}/${name}Lib/*")
  list(FILTER resources EXCLUDE REGEX "\\.pyc?$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${name}.py ${scripts} RESOURCES ${resources} WITH_GENERIC_TESTS)
  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${name}.py)
  endif()
endfunction()

add_subdirectory(src)
add_subdirectory(AortaFlowSeg)
add_subdirectory(AortaFlowWSS)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
