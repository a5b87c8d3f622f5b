find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(turnout STATIC ${sources})
add_library(Turnout::turnout ALIAS turnout)
target_include_directories(turnout PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(turnout PUBLIC cxx_std_20)
target_link_libraries(turnout PRIVATE ${TURNOUT_FMT} turnout_libraries Threads::Threads ${CMAKE_DL_LIBS})
foreach(name hwy protozero nlohmann_json OpenCLHeaders xxhash)
  turnout_dependency(${name})
  target_link_libraries(turnout PRIVATE $<BUILD_INTERFACE:headers::${name}>)
endforeach()
turnout_embed(turnout placement/page.html)
file(GLOB_RECURSE device_code CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} providers/gpu/*.cl)
turnout_embed(turnout ${device_code})
set_property(SOURCE session/session.cc APPEND PROPERTY COMPILE_DEFINITIONS TURNOUT_VERSION="${PROJECT_VERSION}")
set_property(SOURCE providers/worker_path.cc APPEND PROPERTY COMPILE_DEFINITIONS
             TURNOUT_WORKER_FOLDER="$<IF:$<BOOL:${SKBUILD}>,,${PROJECT_BINARY_DIR}/bin>")
# From version 12 on, fmt/core.h has fmt::format only on request.
target_compile_definitions(turnout PUBLIC $<BUILD_INTERFACE:FMT_DEPRECATED_HEAVY_CORE>)
# A polynomial is one long chain, and the processor's window holds too few of them. This interleaves unrolled ones.
set_property(SOURCE kernels/elementwise.cc kernels/softmax.cc APPEND PROPERTY COMPILE_OPTIONS
             "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
if(TURNOUT_SANITIZER)
  # The vector kernels rely on inlining.
  file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cc)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O1)
  # Unrolled, for every instruction set and with every check, one of these files would take ten minutes.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -DTURNOUT_UNROLL=
               "-DHWY_DISABLED_TARGETS=(~(HWY_AVX2|HWY_SCALAR|HWY_EMU128|HWY_NEON))"
               $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=undefined,fuzzer-no-link>)
endif()
turnout_warnings(turnout)
turnout_unity(turnout)

if(SKBUILD)
  install(FILES ${PROJECT_SOURCE_DIR}/include/turnout/provider.h DESTINATION turnout/include/turnout COMPONENT wheel)
endif()
