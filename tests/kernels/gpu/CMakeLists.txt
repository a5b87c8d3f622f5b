turnout_dependency(OpenCLHeaders)
find_library(TURNOUT_OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(turnout_gpu_tests ${sources})
target_link_libraries(turnout_gpu_tests PRIVATE turnout_test_support OpenCL::Headers)
target_compile_definitions(turnout_gpu_tests PRIVATE TURNOUT_OCLGRIND_DRIVER="${TURNOUT_OCLGRIND_DRIVER}"
                                                     TURNOUT_POCL_CACHE="${PROJECT_BINARY_DIR}/pocl-cache")
set_target_properties(turnout_gpu_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
turnout_warnings(turnout_gpu_tests)

# A few processes for many tests, because each process compiles the kernels that it needs anew.
function(turnout_gpu_test name filter)
  add_test(NAME Gpu.${name} COMMAND turnout_gpu_tests --gtest_filter=${filter})
  set_tests_properties(Gpu.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  PASSED  \\] 0 tests.*SKIPPED")
endfunction()
turnout_gpu_test(Kernels "*Kernels.*")
turnout_gpu_test(Oclgrind "Oclgrind.*")
turnout_gpu_test(Runtime "-*Kernels.*:Oclgrind.*")
