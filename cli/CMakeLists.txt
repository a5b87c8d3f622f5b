turnout_dependency(fmt)
turnout_dependency(CLI11)
turnout_dependency(nlohmann_json)

add_executable(turnout_cli doctor.cc explain.cc files.cc half.cc inputs.cc main.cc model_arguments.cc npy.cc
                           npy_header.cc output_files.cc run.cc summary.cc unicode.cc)
target_link_libraries(turnout_cli PRIVATE Turnout::turnout fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(turnout_cli PROPERTIES OUTPUT_NAME turnout RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
turnout_warnings(turnout_cli)
add_dependencies(turnout_cli turnout_worker)

if(SKBUILD)
  install(TARGETS turnout_cli RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT wheel)
else()
  install(TARGETS turnout_cli RUNTIME)
endif()

if(TURNOUT_TESTS)
  add_executable(run_model "${PROJECT_SOURCE_DIR}/examples/run_model.cc")
  target_link_libraries(run_model PRIVATE Turnout::turnout)
  set_target_properties(run_model PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  turnout_warnings(run_model)
endif()
