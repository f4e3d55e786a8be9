# `check data` is a program of its own, so that `run` loads no codecs.

# The wording, with that of this command. The linker takes it in place of the catalogue's own copy.
add_custom_command(
  OUTPUT rule_files.cc
  COMMAND ${CMAKE_COMMAND} -DRULES=${PROJECT_SOURCE_DIR}/rules -DOUTPUT=rule_files.cc -DWITH_DATA=ON
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_rules.cmake
  DEPENDS ${rule_files} ${PROJECT_SOURCE_DIR}/cmake/embed_rules.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(jobmedic-data ${sources} ${CMAKE_CURRENT_BINARY_DIR}/rule_files.cc)
# GCC 12 wrongly finds overlaps in joined strings.
target_compile_options(jobmedic-data PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
target_link_libraries(jobmedic-data PRIVATE present CLI11::CLI11 Threads::Threads PkgConfig::jpeg PkgConfig::png
                      PkgConfig::webp PkgConfig::webpdemux PkgConfig::sndfile PkgConfig::pugixml PkgConfig::yaml)
compile_by_folder(jobmedic-data)
set_target_properties(jobmedic-data PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(jobmedic jobmedic-data)
