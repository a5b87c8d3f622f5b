# For tests/python/test_writer.py.
add_executable(rewrite_model rewrite_model.cc)
target_include_directories(rewrite_model PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rewrite_model PRIVATE Turnout::turnout ${TURNOUT_FMT})
set_target_properties(rewrite_model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
turnout_warnings(rewrite_model)
