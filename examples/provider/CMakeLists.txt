# A project of its own. Point CMAKE_PREFIX_PATH at where Turnout is installed, or at its Python package's folder.
cmake_minimum_required(VERSION 3.22)
project(ExampleProvider LANGUAGES C)

if(NOT TURNOUT_INCLUDE_DIR)
  find_path(TURNOUT_INCLUDE_DIR turnout/provider.h REQUIRED)
endif()

add_library(example_provider MODULE example_provider.c)
target_include_directories(example_provider PRIVATE "${TURNOUT_INCLUDE_DIR}")
set_target_properties(example_provider PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
