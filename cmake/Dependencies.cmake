# Each library comes from the system, else from a pinned release; else its package is named.

include(FetchContent)

function(turnout_fetch name package repository tag)
  set(archive "${CMAKE_BINARY_DIR}/_archives/${name}-${tag}.tar.gz")
  if(NOT EXISTS "${archive}")
    message(STATUS "${name} is not installed: fetching ${repository} ${tag}")
    file(DOWNLOAD "https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz" "${archive}.part"
         STATUS status INACTIVITY_TIMEOUT 20 TLS_VERIFY ON)
    list(GET status 0 code)
    if(NOT code EQUAL 0)
      list(GET status 1 reason)
      message(FATAL_ERROR "${name} is not installed, and fetching it failed (${reason}).\n"
                          "Install it: on Debian or Ubuntu, apt-get install ${package}")
    endif()
    file(RENAME "${archive}.part" "${archive}")
  endif()
  FetchContent_Populate(${name} QUIET URL "${archive}" SOURCE_DIR "${CMAKE_BINARY_DIR}/_sources/${name}")
  set(source "${CMAKE_BINARY_DIR}/_sources/${name}" PARENT_SCOPE)
endfunction()

# Defines headers::<name>. Only the headers are used, so nobody who links or installs Turnout needs these.
function(turnout_dependency name)
  # name, a header, Debian package, repository, tag, and the headers' folder in that
  set(rows
      "fmt|fmt/core.h|libfmt-dev|fmtlib/fmt|9.1.0|include"
      "hwy|hwy/highway.h|libhwy-dev|google/highway|1.0.3|."
      "protozero|protozero/varint.hpp|libprotozero-dev|mapbox/protozero|v1.7.1|include"
      "CLI11|CLI/App.hpp|libcli11-dev|CLIUtils/CLI11|v2.1.2|include"
      "nlohmann_json|nlohmann/json.hpp|nlohmann-json3-dev|nlohmann/json|v3.11.2|include"
      "OpenCLHeaders|CL/cl.h|opencl-c-headers|KhronosGroup/OpenCL-Headers|v2023.02.06|.")
  list(FILTER rows INCLUDE REGEX "^${name}\\|")
  string(REPLACE "|" ";" row "${rows}")
  list(POP_FRONT row name header package repository tag folder)
  if(TARGET headers::${name})
    return()
  endif()
  find_path(TURNOUT_${name}_INCLUDE_DIR ${header})
  set(directory "${TURNOUT_${name}_INCLUDE_DIR}")
  if(NOT directory)
    turnout_fetch(${name} ${package} ${repository} ${tag})
    set(directory "${source}/${folder}")
    file(GLOB licence "${source}/LICENSE*")
  else()
    file(GLOB licence "/usr/share/doc/${package}/copyright")
  endif()
  if(SKBUILD)
    install(FILES ${licence} DESTINATION turnout/licenses/${name} COMPONENT wheel)
  endif()
  add_library(headers::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(headers::${name} SYSTEM INTERFACE "${directory}")
endfunction()

# Sets TURNOUT_FMT to what a target links. fmt's library shortens the build, but a wheel cannot count on it.
macro(turnout_find_fmt)
  if(NOT SKBUILD)
    find_package(fmt CONFIG QUIET)
  endif()
  if(fmt_FOUND)
    set(TURNOUT_FMT fmt::fmt)
  else()
    turnout_dependency(fmt)
    target_compile_definitions(headers::fmt INTERFACE FMT_HEADER_ONLY)
    set(TURNOUT_FMT $<BUILD_INTERFACE:headers::fmt>)
  endif()
endmacro()

function(turnout_find_googletest)
  find_package(GTest CONFIG QUIET)
  if(GTest_FOUND)
    return()
  endif()
  # Debian's sources serve a cross build.
  set(source /usr/src/googletest)
  if(NOT EXISTS ${source})
    turnout_fetch(GTest libgtest-dev google/googletest release-1.12.1)
  endif()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(INSTALL_GTEST OFF)
  add_subdirectory("${source}" "${CMAKE_BINARY_DIR}/_builds/GTest" EXCLUDE_FROM_ALL)
endfunction()
