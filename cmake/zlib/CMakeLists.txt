# zlib as a static library, from the sources in SOURCE. Its own CMake files differ from release to release in whether
# they can leave out the shared library, and in what they call the static one.
cmake_minimum_required(VERSION 3.22)
project(zlib C)

file(GLOB sources "${SOURCE}/*.c")
list(FILTER sources EXCLUDE REGEX "/gz[a-z]+\\.c$")
add_library(z STATIC ${sources})
install(TARGETS z DESTINATION lib)
install(FILES "${SOURCE}/zlib.h" "${SOURCE}/zconf.h" DESTINATION include)
