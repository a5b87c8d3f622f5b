turnout_dependency(GTest)
turnout_dependency(fmt)
turnout_dependency(hwy)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc kernels/*.cc unit/*.cc)
add_executable(turnout_tests ${sources})
target_include_directories(turnout_tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(turnout_tests PRIVATE Turnout::turnout GTest::gtest_main fmt::fmt hwy::hwy)
set_target_properties(turnout_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Test code is mostly set-up, and compiles twice as fast like this.
target_compile_options(turnout_tests PRIVATE -O1)
turnout_warnings(turnout_tests)
gtest_discover_tests(turnout_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
