if(NOT TARGET turnout_gpu_double)
  return()
endif()
turnout_dependency(protozero)

add_executable(turnout_storm storm.cc model.cc census.cc)
target_link_libraries(turnout_storm PRIVATE Turnout::turnout ${TURNOUT_FMT} headers::protozero)
set_target_properties(turnout_storm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(turnout_storm turnout_worker turnout_gpu_double)
turnout_warnings(turnout_storm)
turnout_unity(turnout_storm)

set(environment XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/doubles/cuda
                TSAN_OPTIONS=halt_on_error=1)
add_test(NAME Storm.Short COMMAND turnout_storm ${storm_runs} 1)
add_test(NAME Storm.Long COMMAND turnout_storm 10000 2 CONFIGURATIONS Long)
set_tests_properties(Storm.Short Storm.Long PROPERTIES ENVIRONMENT "${environment}" LABELS double TIMEOUT 900)
