# The library goes beside the modules, where Slicer's Python finds it. It is no module itself.
file(GLOB_RECURSE files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/aortaflow/*")
list(FILTER files EXCLUDE REGEX "\\.pyc$")
set(scripts ${files})
list(FILTER scripts INCLUDE REGEX "\\.py$")
list(FILTER files EXCLUDE REGEX "\\.py$")
ctkMacroCompilePythonScript(
  TARGET_NAME AortaFlowLibrary
  SCRIPTS "${scripts}"
  RESOURCES "${files}"
  DESTINATION_DIR "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}"
  INSTALL_DIR "${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}"
  NO_INSTALL_SUBDIR
)
