# A project that uses an installed Turnout: cmake -S examples -B my-build -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.22)
project(RunModel LANGUAGES CXX)

find_package(Turnout 0.1 REQUIRED)
add_executable(run_model run_model.cc)
target_link_libraries(run_model PRIVATE Turnout::turnout)

# Accelerators and plugins need the worker beside the program.
add_custom_command(TARGET run_model POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:Turnout::turnout_worker>
                                                       $<TARGET_FILE_DIR:run_model>)
