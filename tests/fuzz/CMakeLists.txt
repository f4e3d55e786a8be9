option(JOBMEDIC_FUZZ "Instrument the libraries and build the libFuzzer targets; needs clang" OFF)

file(GLOB fuzz_sources CONFIGURE_DEPENDS *_fuzzer.cc)
set(layers base record catalogue stacks probe logs diagnose present supervise hostcheck)

if(NOT JOBMEDIC_FUZZ)
  # Never built. It puts the sources into compile_commands.json, for the linter.
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
  target_link_libraries(fuzzers PRIVATE ${layers})
  return()
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "JOBMEDIC_FUZZ needs clang; tests/fuzz/run.sh chooses one.")
endif()

# Undefined behaviour is fatal through UBSAN_OPTIONS in run.sh, so that one run without it can list every place.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow)
# libstdc++ 12 uses a deprecated function of its own inside stable_sort.
set(instrumented -O1 -g1 -pthread -Wno-deprecated-declarations ${sanitizers} -fsanitize=fuzzer-no-link)

function(instrument target)
  target_compile_options(${target} PRIVATE ${instrumented})
  target_link_options(${target} PUBLIC ${sanitizers})
endfunction()

foreach(layer ${layers})
  instrument(${layer})
endforeach()

add_custom_target(fuzzers)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  instrument(${name})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${layers})
  add_dependencies(fuzzers ${name})
endforeach()
