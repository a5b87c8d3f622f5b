# turnout_dependency(<name>) takes a library from the system, else fetches a pinned release, else names its package.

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

function(turnout_header_only target directory)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} SYSTEM INTERFACE "${directory}")
endfunction()

function(turnout_dependency name)
  # name, target, Debian package, repository, tag
  set(rows
      "fmt|fmt::fmt|libfmt-dev|fmtlib/fmt|9.1.0"
      "hwy|hwy::hwy|libhwy-dev|google/highway|1.0.3"
      "protozero|protozero::protozero|libprotozero-dev|mapbox/protozero|v1.7.1"
      "CLI11|CLI11::CLI11|libcli11-dev|CLIUtils/CLI11|v2.1.2"
      "nlohmann_json|nlohmann_json::nlohmann_json|nlohmann-json3-dev|nlohmann/json|v3.11.2"
      "OpenCLHeaders|OpenCL::Headers|opencl-c-headers|KhronosGroup/OpenCL-Headers|v2023.02.06"
      "GTest|GTest::gtest_main|libgtest-dev|google/googletest|release-1.12.1")
  list(FILTER rows INCLUDE REGEX "^${name}\\|")
  string(REPLACE "|" ";" row "${rows}")
  list(POP_FRONT row name target package repository tag)
  if(TARGET ${target})
    return()
  endif()

  if(name STREQUAL "protozero")
    find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
    if(PROTOZERO_INCLUDE_DIR)
      turnout_header_only(${target} "${PROTOZERO_INCLUDE_DIR}")
    endif()
  elseif(name STREQUAL "OpenCLHeaders")
    find_path(OPENCL_INCLUDE_DIR CL/cl.h)
    if(OPENCL_INCLUDE_DIR)
      turnout_header_only(${target} "${OPENCL_INCLUDE_DIR}")
    endif()
  else()
    find_package(${name} CONFIG QUIET)
  endif()
  if(TARGET ${target})
    return()
  endif()

  turnout_fetch(${name} ${package} ${repository} ${tag})
  if(name MATCHES "^(protozero|CLI11|nlohmann_json)$")
    turnout_header_only(${target} "${source}/include")
    return()
  endif()
  if(name STREQUAL "OpenCLHeaders")
    turnout_header_only(${target} "${source}")
    return()
  endif()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(option BUILD_TESTING HWY_ENABLE_TESTS HWY_ENABLE_EXAMPLES HWY_ENABLE_CONTRIB HWY_ENABLE_INSTALL INSTALL_GTEST)
    set(${option} OFF)
  endforeach()
  add_subdirectory("${source}" "${CMAKE_BINARY_DIR}/_builds/${name}" EXCLUDE_FROM_ALL)
  if(name STREQUAL "hwy" AND NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
endfunction()
