find_package(GTest REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE remedy hostcheck GTest::gmock GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)  # test bodies are slow to optimise and quick to run
target_include_directories(unit_tests PRIVATE unit)
target_compile_definitions(unit_tests PRIVATE RECORDS="${CMAKE_CURRENT_SOURCE_DIR}/records")
compile_as_one(unit_tests)

add_executable(old_kernel tools/old_kernel.cc)
add_executable(hog tools/hog.cc)
add_executable(fragile_server tools/fragile_server.cc)

# Unoptimised code keeps frame pointers, and optimised code inlines: each takes its own path through the unwinder.
foreach(level 0 2)
  add_executable(misbehave-O${level} tools/misbehave.cc)
  target_compile_options(misbehave-O${level} PRIVATE -O${level} -g)
  target_link_libraries(misbehave-O${level} PRIVATE Threads::Threads)
endforeach()

add_executable(gpu_server tools/gpu_server.cc)
add_library(simulated_nvml SHARED tools/simulated_nvml.cc)
target_include_directories(simulated_nvml PRIVATE ../src)
set_target_properties(simulated_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY simulated)

# A sanitiser would change how these stand-ins die, and Python could not load the driver.
foreach(tool old_kernel hog fragile_server misbehave-O0 misbehave-O2 gpu_server simulated_nvml)
  target_compile_options(${tool} PRIVATE -fno-sanitize=all)
  target_link_options(${tool} PRIVATE -fno-sanitize=all)
endforeach()

add_subdirectory(fuzz)
