# TURNOUT_SANITIZER applies to every target, since ThreadSanitizer misjudges code whose synchronisation it cannot see.

if(NOT TURNOUT_SANITIZER)
  return()
endif()
if(NOT TURNOUT_SANITIZER MATCHES "^(thread|address,undefined)$")
  message(FATAL_ERROR "TURNOUT_SANITIZER is '${TURNOUT_SANITIZER}'; expected nothing, thread or address,undefined.")
endif()

# Without -fno-sanitize-recover, undefined behaviour is printed and the test passes.
add_compile_options(-fsanitize=${TURNOUT_SANITIZER} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
if(TURNOUT_SANITIZER STREQUAL "thread")
  # Races depend on neither the optimiser nor the instruction set, and this builds in half the time.
  add_compile_options(-O0 -DHWY_COMPILE_ONLY_STATIC)
endif()
add_link_options(-fsanitize=${TURNOUT_SANITIZER})
