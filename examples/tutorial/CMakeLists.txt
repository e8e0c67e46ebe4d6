cmake_minimum_required(VERSION 3.20)
project(call LANGUAGES CXX)

find_package(cuprobe CONFIG REQUIRED)
cuprobe_configure()
enable_language(CUDA)

cuprobe_add_tuned(winners tuned.json)
add_executable(call call.cu)
target_link_libraries(call winners)
