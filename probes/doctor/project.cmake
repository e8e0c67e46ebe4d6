# The CMakeLists.txt of a project that uses CUDA in the usual way.
cmake_minimum_required(VERSION 3.18)
project(doctor LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(program consumer.cu consumer_main.cpp)
target_link_libraries(program PRIVATE CUDA::cudart_static)
# With an expression here, a generator of several configurations adds no directory of its own.
set_target_properties(program PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${CMAKE_BINARY_DIR}>")
file(WRITE "${CMAKE_BINARY_DIR}/found.txt"
    "nvcc ${CMAKE_CUDA_COMPILER}\ncompiler ${CMAKE_CUDA_COMPILER_VERSION}\ntoolkit ${CUDAToolkit_VERSION}\n")
