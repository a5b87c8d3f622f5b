# turnout_unity(<target> [<name> <regex>]...) compiles the target's sources in batches, so that headers are parsed and
# templates instantiated once for each batch. The sources whose paths match a regex form the batch of that name, and the
# others one for each folder. File-local names must be unique within a batch. Call it after the sources are added.
# CMake itself leaves out the sources that have their own definitions or options.

function(turnout_unity target)
  if(NOT TURNOUT_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    # Highway includes such a file again for each instruction set.
    file(STRINGS "${source}" includes_itself REGEX "hwy/foreach_target\\.h")
    if(includes_itself)
      continue()
    endif()
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" batch)
    set(rules ${ARGN})
    while(rules)
      list(POP_FRONT rules name regex)
      if(path MATCHES "${regex}")
        set(batch ${name})
        break()
      endif()
    endwhile()
    set_property(SOURCE "${source}" PROPERTY UNITY_GROUP ${batch})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # GCC takes an included source for a header, where a member of a file-local type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
