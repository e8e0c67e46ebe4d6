cmake_minimum_required(VERSION 3.20)
project(count_blocks LANGUAGES CXX)

# Before CUDA is enabled, so that CMake's own test of the compiler uses the same toolkit and targets.
find_package(cuprobe CONFIG REQUIRED)
cuprobe_configure()
enable_language(CUDA)

add_executable(count_blocks count_blocks.cu)
install(TARGETS count_blocks)
