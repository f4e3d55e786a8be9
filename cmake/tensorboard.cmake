# The library `tensorboard`, which decodes the messages of event files. Its code is generated while configuring, so
# that the linter finds it without a build.

set(schema ${PROJECT_SOURCE_DIR}/src/logs/tensorboard.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
file(MAKE_DIRECTORY ${generated}/new)
execute_process(COMMAND ${PROTOC_C} --c_out=${generated}/new --proto_path=${PROJECT_SOURCE_DIR}/src/logs ${schema}
                ERROR_VARIABLE complaint RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${PROTOC_C} failed on ${schema}:\n${complaint}")
endif()
# These copy only what has changed. As C++, the code needs no second compiler.
configure_file(${generated}/new/tensorboard.pb-c.h ${generated}/tensorboard.pb-c.h COPYONLY)
configure_file(${generated}/new/tensorboard.pb-c.c ${generated}/tensorboard.pb-c.cc COPYONLY)

add_library(tensorboard STATIC ${generated}/tensorboard.pb-c.cc)
set_target_properties(tensorboard PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(tensorboard SYSTEM PUBLIC ${generated} ${protobuf_c_INCLUDE_DIRS})
target_compile_options(tensorboard PRIVATE -w)
# Each shared library delays every start, so take the archive where there is one.
find_library(PROTOBUF_C_ARCHIVE libprotobuf-c.a PATHS ${protobuf_c_LIBDIR} NO_DEFAULT_PATH)
target_link_libraries(tensorboard PUBLIC $<IF:$<BOOL:${PROTOBUF_C_ARCHIVE}>,${PROTOBUF_C_ARCHIVE},PkgConfig::protobuf_c>)
