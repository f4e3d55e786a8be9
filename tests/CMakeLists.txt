find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE supervise GTest::gmock GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)  # test bodies are slow to optimise and quick to run

add_executable(old_kernel tools/old_kernel.cc)
add_executable(hog tools/hog.cc)
