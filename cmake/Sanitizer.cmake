# TURNOUT_SANITIZER applies to every target, since ThreadSanitizer misjudges code whose synchronisation it cannot see.

if(NOT TURNOUT_SANITIZER)
  return()
endif()
if(NOT TURNOUT_SANITIZER MATCHES "^(thread|address,undefined)$")
  message(FATAL_ERROR "TURNOUT_SANITIZER is '${TURNOUT_SANITIZER}'; expected nothing, thread or address,undefined.")
endif()

# Without -fno-sanitize-recover, undefined behaviour is printed and the test passes.
add_compile_options(-fsanitize=${TURNOUT_SANITIZER} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
add_link_options(-fsanitize=${TURNOUT_SANITIZER})
