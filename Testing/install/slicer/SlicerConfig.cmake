# A stand-in for Slicer's build tree. It proves which files ship, not Slicer's packaging.
set(Slicer_USE_FILE "${CMAKE_CURRENT_LIST_DIR}/UseSlicer.cmake")
set(Slicer_EXTENSION_GENERATE_CONFIG "${CMAKE_BINARY_DIR}/nothing.cmake")
set(Slicer_EXTENSION_CPACK "${Slicer_EXTENSION_GENERATE_CONFIG}")
file(TOUCH "${Slicer_EXTENSION_CPACK}")
set(Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR "lib/Slicer-5.12/qt-scripted-modules")
