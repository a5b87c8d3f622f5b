# turnout_embed(<target> <file>...) lets the target write `#include "<file>.inc"`, which is the file's text as a string
# literal. The paths are relative to the current source folder.

function(turnout_embed target)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/embedded")
  foreach(name IN LISTS ARGN)
    file(READ "${CMAKE_CURRENT_SOURCE_DIR}/${name}" text)
    file(CONFIGURE OUTPUT "${folder}/${name}.inc" CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${name}")
  endforeach()
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
