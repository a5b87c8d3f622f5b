# turnout_unity(<target>) compiles the target's sources in batches, so that headers are parsed once per batch. A batch
# never spans folders: file-local names need only be unique within a folder. Call it after the sources are added.
# CMake itself leaves out the sources that have their own definitions or options.

set(TURNOUT_UNITY_BATCH 16 CACHE STRING "The most sources in one batch of a unity build")

function(turnout_unity target)
  if(NOT TURNOUT_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  set(folders "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    # Highway includes such a file again for each instruction set.
    file(STRINGS "${source}" includes_itself REGEX "hwy/foreach_target\\.h")
    if(NOT includes_itself)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
      string(MAKE_C_IDENTIFIER "${folder}" folder)
      list(APPEND folders ${folder})
      list(APPEND sources_in_${folder} "${source}")
    endif()
  endforeach()

  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH sources_in_${folder} count)
    math(EXPR batches "(${count} + ${TURNOUT_UNITY_BATCH} - 1) / ${TURNOUT_UNITY_BATCH}")
    set(index 0)
    foreach(source IN LISTS sources_in_${folder})
      math(EXPR batch "${index} * ${batches} / ${count}")
      set_property(SOURCE "${source}" PROPERTY UNITY_GROUP ${folder}_${batch})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # GCC takes an included source for a header, where a member of a file-local type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
