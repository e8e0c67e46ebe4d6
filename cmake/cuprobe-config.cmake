# cuprobe's CMake package. It chooses the CUDA compiler and architectures, and gives the constants:
#
#   project(example LANGUAGES CXX)
#   find_package(cuprobe CONFIG REQUIRED)
#   cuprobe_configure(FALLBACK_ARCH "80;90a")
#   enable_language(CUDA)
#
# FALLBACK_ARCH list, or FALLBACK_GPU name, is built for if nothing is named and no GPU is found.
# SPECIFIC takes sm_90a even where CUPROBE_ARCH says 90. CACHE compiles through cuprobe's cache.
#
# What the user or a toolchain file chose wins, and the choice is kept in CMake's cache.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(cuprobe_FOUND FALSE)
  set(cuprobe_NOT_FOUND_MESSAGE "cuprobe needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20)

# The hints lead from share/cmake/cuprobe, and from site-packages/cuprobe/cmake, to the command.
find_program(CUPROBE_EXECUTABLE cuprobe
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../.." "${CMAKE_CURRENT_LIST_DIR}/../../../../.."
  PATHS ${cuprobe_writer_dir} PATH_SUFFIXES bin Scripts NO_CMAKE_FIND_ROOT_PATH DOC "The cuprobe command")
if(NOT CUPROBE_EXECUTABLE)
  set(cuprobe_FOUND FALSE)
  set(cuprobe_NOT_FOUND_MESSAGE "the cuprobe command is not on PATH; set CUPROBE_EXECUTABLE")
  return()
endif()

# The options that name the compilers which the user chose.
function(_cuprobe_tool_options out)
  set(options "")
  set(compiler "${CMAKE_CUDA_COMPILER}")
  if(NOT compiler AND NOT "$ENV{CUDACXX}" STREQUAL "")
    get_filename_component(compiler "$ENV{CUDACXX}" PROGRAM PROGRAM_ARGS ignored)
  endif()
  foreach(root IN ITEMS "${CUDAToolkit_ROOT}" "$ENV{CUDAToolkit_ROOT}")
    if(NOT compiler AND root)
      find_program(_cuprobe_nvcc nvcc PATHS "${root}/bin" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
      set(compiler "${_cuprobe_nvcc}")
      unset(_cuprobe_nvcc CACHE)
    endif()
  endforeach()
  if(compiler)
    # Flags may follow the program.
    list(GET compiler 0 compiler)
    get_filename_component(name "${compiler}" NAME)
    if(NOT name MATCHES "clang")
      list(APPEND options "--nvcc=${compiler}")
    endif()
  endif()
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND options "--ccbin=${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  set(${out} "${options}" PARENT_SCOPE)
endfunction()

# The options that name the GPU.
function(_cuprobe_gpu_options out)
  set(options "")
  if(CUPROBE_SNAPSHOT)
    list(APPEND options "--snapshot=${CUPROBE_SNAPSHOT}")
  endif()
  if(CUPROBE_GPU)
    list(APPEND options "--gpu=${CUPROBE_GPU}")
  endif()
  set(${out} "${options}" PARENT_SCOPE)
endfunction()

# The option for a list of CMake's, to which a bare number means PTX as well.
function(_cuprobe_arch_option out architectures)
  list(TRANSFORM architectures APPEND "+PTX" REGEX "^[0-9]+[af]?$")
  string(REPLACE ";" " " architectures "${architectures}")
  set(${out} "--arch=${architectures}" PARENT_SCOPE)
endfunction()

# The options that name the GPU and the targets. `architectures` is CMake's list, or empty.
# `given` has the options that the arguments of cuprobe_configure stand for.
function(_cuprobe_target_options out architectures given)
  _cuprobe_gpu_options(options)
  if(architectures)
    _cuprobe_arch_option(arch "${architectures}")
    list(APPEND options "${arch}")
  elseif(NOT architectures STREQUAL "")
    # OFF leaves the targets to the user's own flags.
    set(options --toolkit-only)
  else()
    if(CUPROBE_ARCH)
      string(REPLACE ";" " " architectures "${CUPROBE_ARCH}")
      list(APPEND options "--arch=${architectures}")
    endif()
    list(APPEND options ${given})
  endif()
  set(${out} "${options}" PARENT_SCOPE)
endfunction()

# The preprocessor's test for a compile that `target`, such as 90a, accounts for. That includes the
# plain one, since -arch=sm_90a compiles for compute_90 too.
function(_cuprobe_target_test out target)
  string(REGEX MATCH "[0-9]+" number "${target}")
  # Before CUDA 12.9, only the second macro marks an `a` target.
  set(is_specific "(defined(__CUDA_ARCH_SPECIFIC__) || defined(__CUDA_ARCH_FEAT_SM${number}_ALL))")
  set(is_family "defined(__CUDA_ARCH_FAMILY_SPECIFIC__)")
  if(target MATCHES "a$")
    set(kind "(${is_specific} || !${is_family})")
  elseif(target MATCHES "f$")
    set(kind "!${is_specific}")
  else()
    set(kind "!${is_specific} && !${is_family}")
  endif()
  set(${out} "(__CUDA_ARCH__ == ${number}0 && ${kind})" PARENT_SCOPE)
endfunction()

# Writes cuprobe.h. It refuses a compile for another target, which any flag may have added.
function(_cuprobe_write_header dir text)
  include("${dir}/cuprobe.cmake")
  string(REGEX MATCHALL "[0-9]+[af]?" targets "${CUPROBE_TARGETS}")
  if(targets)
    list(REMOVE_DUPLICATES targets)
    string(APPEND text "#if defined(__CUDA_ARCH__)")
    foreach(target IN LISTS targets)
      _cuprobe_target_test(test ${target})
      string(APPEND text " && !${test}")
    endforeach()
    string(APPEND text "\n"
      "#error \"cuprobe.h is for ${CUPROBE_TARGETS}, and a flag adds a target. Name it in CUDA_ARCHITECTURES.\"\n"
      "#endif\n")
  endif()
  file(CONFIGURE OUTPUT "${dir}/cuprobe.h" CONTENT "@text@" @ONLY)
endfunction()

# Writes the constants to `dir`, and sets `status` and `said`. The cache's settings have taken the
# place of their variables. Further arguments set variables.
function(_cuprobe_emit dir options)
  file(MAKE_DIRECTORY "${dir}")
  set(emit "${CMAKE_COMMAND}" -E env --unset=CUPROBE_GPU --unset=CUPROBE_SNAPSHOT --unset=CUPROBE_ARCH ${ARGN}
    "${CUPROBE_EXECUTABLE}" emit ${options})
  execute_process(COMMAND ${emit} --format cmake -o "${dir}/cuprobe.cmake" RESULT_VARIABLE status ERROR_VARIABLE said)
  if(status EQUAL 0)
    execute_process(COMMAND ${emit} --format c RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE said)
  endif()
  if(status EQUAL 0)
    _cuprobe_write_header("${dir}" "${text}")
  endif()
  set(status "${status}" PARENT_SCOPE)
  set(said "${said}" PARENT_SCOPE)
endfunction()

# Sets `_cuprobe_local_gpus` to the GPUs of this machine. One with none keeps the earlier answer.
function(_cuprobe_look_for_gpus)
  # A choice that was made with no GPU in sight cannot be of the wrong one, unless it is the fallback.
  if(CUPROBE_GPU OR CUPROBE_SNAPSHOT OR (DEFINED _cuprobe_wish AND NOT _cuprobe_local_gpus AND NOT _cuprobe_fell_back))
    return()
  endif()
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=CUPROBE_GPU --unset=CUPROBE_SNAPSHOT
      "${CUPROBE_EXECUTABLE}" devices --json
    RESULT_VARIABLE status OUTPUT_VARIABLE answer ERROR_QUIET)
  if(status EQUAL 0)
    string(REGEX MATCHALL "\"(name|arch|sm_count)\": *[^,\n]*" facts "${answer}")
    list(REMOVE_DUPLICATES facts)
    list(SORT facts)
    string(SHA1 digest "${facts}")
    set(_cuprobe_local_gpus "${digest}" CACHE INTERNAL "")
  endif()
endfunction()

# All that the written constants depend on. While it stays, they stay, so that Ninja can rerun CMake
# in another environment, or on a node with no GPU.
function(_cuprobe_settings out given)
  _cuprobe_tool_options(tools)
  set(settings "${tools}|${CMAKE_CUDA_ARCHITECTURES}|${CUPROBE_GPU}|${CUPROBE_SNAPSHOT}|${CUPROBE_ARCH}|${given}")
  string(APPEND settings "${_cuprobe_local_gpus}")
  foreach(file IN ITEMS "${CUPROBE_SNAPSHOT}" "${CMAKE_CUDA_COMPILER}")
    if(IS_ABSOLUTE "${file}")
      file(TIMESTAMP "${file}" time "%s")
      string(APPEND settings "|${time}")
    endif()
  endforeach()
  set(${out} "${settings}" PARENT_SCOPE)
endfunction()

# Fails where enable_language(CUDA) would, with a message that says what to do.
function(_cuprobe_check_suffixes architectures)
  if(CMAKE_CUDA_COMPILER_LOADED)
    return()
  endif()
  if(CMAKE_VERSION MATCHES "^3\\.24\\." AND architectures MATCHES "[0-9]a")
    message(FATAL_ERROR "CMake 3.24 refuses ${architectures}. Use CMake 3.25 or later, or "
      "name a target with no suffix, as with -DCUPROBE_ARCH=90, if no kernel needs one.")
  endif()
  if(architectures MATCHES "[0-9]f" AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.24
      AND (CMAKE_VERSION VERSION_LESS 3.31.8 OR CMAKE_VERSION MATCHES "^4\\.0\\.[01]$"))
    message(FATAL_ERROR "CMake ${CMAKE_VERSION} refuses the `f` in ${architectures}. Use CMake 3.31.8, or 4.0.2 or "
      "later. Or name such a target only in the CUDA_ARCHITECTURES property of the CMake targets that need it.")
  endif()
endfunction()

# Asks cuprobe, and puts into the cache what the user left open.
function(_cuprobe_choose dir given)
  set(wish "${CUPROBE_GPU}|${CUPROBE_SNAPSHOT}|${CUPROBE_ARCH}|${given}${_cuprobe_local_gpus}")
  if(CUPROBE_SNAPSHOT AND EXISTS "${CUPROBE_SNAPSHOT}")
    file(SHA1 "${CUPROBE_SNAPSHOT}" digest)
    string(APPEND wish "|${digest}")
  endif()
  # A -D replaces the help text, and so shows even if it names the same list.
  set(own_help "CUDA architectures, chosen by cuprobe")
  get_property(help CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  set(architectures "${CMAKE_CUDA_ARCHITECTURES}")
  if("${help}" STREQUAL "${own_help}" AND architectures STREQUAL "${_cuprobe_architectures}"
      AND NOT wish STREQUAL "${_cuprobe_wish}")
    # They were chosen here, for another GPU.
    set(architectures "")
  elseif(architectures STREQUAL "" AND NOT DEFINED _cuprobe_wish)
    set(architectures "$ENV{CUDAARCHS}")
  elseif("${help}" STREQUAL "CUDA architectures" AND "$ENV{CUDAARCHS}" STREQUAL "" AND NOT DEFINED _cuprobe_wish)
    message(WARNING "CUDA was enabled before cuprobe_configure(), so CMake has chosen its default "
      "architecture, ${architectures}. Take CUDA out of project(), and call enable_language(CUDA) afterwards.")
  endif()

  _cuprobe_tool_options(tools)
  _cuprobe_target_options(targets "${architectures}" "${given}")
  _cuprobe_emit("${dir}" "${tools};${targets}")
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "cuprobe failed (${status}):\n${said}")
  elseif(said)
    message(WARNING "${said}")
  endif()
  include("${dir}/cuprobe.cmake")
  if(architectures MATCHES "^(native)?$")
    _cuprobe_check_suffixes("${CUPROBE_CMAKE_ARCHITECTURES}")
  else()
    _cuprobe_check_suffixes("${architectures}")
  endif()

  # Only now, so that a variable with a bad value does not stay in the cache.
  set(CUPROBE_GPU "${CUPROBE_GPU}" CACHE STRING "Build for this model of `cuprobe gpus`" FORCE)
  set(CUPROBE_SNAPSHOT "${CUPROBE_SNAPSHOT}" CACHE FILEPATH "Build for the GPUs in this snapshot" FORCE)
  set(CUPROBE_ARCH "${CUPROBE_ARCH}" CACHE STRING "Build for these targets" FORCE)
  if(architectures STREQUAL "")
    set(CMAKE_CUDA_ARCHITECTURES "${CUPROBE_CMAKE_ARCHITECTURES}" CACHE STRING "${own_help}" FORCE)
    set(_cuprobe_architectures "${CUPROBE_CMAKE_ARCHITECTURES}" CACHE INTERNAL "")
  elseif("${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "")
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures" FORCE)
  endif()
  if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")
    if(NOT CUPROBE_TOOLKIT_NVCC)
      message(FATAL_ERROR "cuprobe finds no nvcc. Set CMAKE_CUDA_COMPILER, or run `cuprobe toolkits install`.")
    endif()
    set(CMAKE_CUDA_COMPILER "${CUPROBE_TOOLKIT_NVCC}" CACHE FILEPATH "CUDA compiler" FORCE)
  endif()
  # CMake keeps CUDAHOSTCXX by itself, but not nvcc's own variable.
  if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT "$ENV{NVCC_CCBIN}" STREQUAL "")
    set(CMAKE_CUDA_HOST_COMPILER "${CUPROBE_TOOLKIT_HOST_COMPILER}" CACHE FILEPATH "nvcc's host compiler" FORCE)
  endif()
  set(_cuprobe_wish "${wish}" CACHE INTERNAL "")
  string(REGEX MATCH "\\[fallback-target\\]" fell_back "${said}")
  set(_cuprobe_fell_back "${fell_back}" CACHE INTERNAL "")
  _cuprobe_settings(settings "${given}")
  set(_cuprobe_settings "${settings}" CACHE INTERNAL "")
endfunction()

# NVIDIA's wheels lack the links that FindCUDAToolkit wants, and the nvcc of 13.0 looks in lib64.
function(_cuprobe_complete_wheel)
  set(dir "${CUPROBE_TOOLKIT_LIBRARY_DIR}")
  foreach(name cublas cublasLt cufft cufftw cupti curand cusolver cusparse nvJitLink nvjpeg nvrtc)
    file(GLOB versioned "${dir}/lib${name}.so.*")
    if(dir AND versioned AND NOT EXISTS "${dir}/lib${name}.so")
      list(GET versioned 0 library)
      set(CUDA_${name}_LIBRARY "${library}" CACHE FILEPATH "The shared ${name}")
    endif()
  endforeach()
  file(GLOB versioned "${dir}/libcudart.so.*")
  if(NOT dir OR NOT versioned OR EXISTS "${dir}/libcudart.so")
    return()
  endif()
  list(GET versioned 0 runtime)
  set(CUDA_CUDART "${runtime}" CACHE FILEPATH "The shared CUDA runtime")
  set(CUDA_cudart_LIBRARY "${runtime}" CACHE FILEPATH "The shared CUDA runtime")
  # The variable serves CMake's own test of the compiler, and the options the build.
  if("$ENV{LIBRARY_PATH}" STREQUAL "")
    set(ENV{LIBRARY_PATH} "${dir}")
  else()
    set(ENV{LIBRARY_PATH} "$ENV{LIBRARY_PATH}:${dir}")
  endif()
  add_link_options("-L${dir}")
endfunction()

# Sets `given` to the options that the arguments of cuprobe_configure stand for, and `_cuprobe_uses_cache`.
function(_cuprobe_parse_arguments)
  cmake_parse_arguments(arg "SPECIFIC;CACHE" FALLBACK_GPU FALLBACK_ARCH ${ARGN})
  if(DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR (arg_FALLBACK_ARCH AND arg_FALLBACK_GPU))
    message(FATAL_ERROR "cuprobe_configure takes SPECIFIC, CACHE, and either FALLBACK_ARCH with a list or "
      "FALLBACK_GPU with a name, and got ${ARGN}")
  endif()
  set(options "")
  if(arg_SPECIFIC)
    list(APPEND options --specific)
  endif()
  if(DEFINED arg_FALLBACK_ARCH)
    list(JOIN arg_FALLBACK_ARCH " " list)
    list(APPEND options "--fallback-arch=${list}")
  elseif(DEFINED arg_FALLBACK_GPU)
    list(APPEND options "--fallback-gpu=${arg_FALLBACK_GPU}")
  endif()
  set(given "${options}" PARENT_SCOPE)
  set(_cuprobe_uses_cache ${arg_CACHE} PARENT_SCOPE)
endfunction()

function(_cuprobe_update dir)
  _cuprobe_parse_arguments(${ARGN})
  set(_cuprobe_uses_cache ${_cuprobe_uses_cache} PARENT_SCOPE)
  # A build has one choice, so a subproject's call gets its parent's.
  get_property(is_chosen GLOBAL PROPERTY cuprobe_is_chosen)
  if(is_chosen)
    return()
  endif()
  set_property(GLOBAL PROPERTY cuprobe_is_chosen TRUE)

  # The environment counts only on the first run, and gives way to -D.
  if(NOT DEFINED _cuprobe_wish AND NOT CUPROBE_GPU AND NOT CUPROBE_SNAPSHOT)
    set(CUPROBE_GPU "$ENV{CUPROBE_GPU}")
    set(CUPROBE_SNAPSHOT "$ENV{CUPROBE_SNAPSHOT}")
  endif()
  if(NOT DEFINED _cuprobe_wish AND NOT CUPROBE_ARCH)
    set(CUPROBE_ARCH "$ENV{CUPROBE_ARCH}")
  endif()
  if(CUPROBE_SNAPSHOT)
    get_filename_component(CUPROBE_SNAPSHOT "${CUPROBE_SNAPSHOT}" ABSOLUTE BASE_DIR "$ENV{PWD}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CUPROBE_SNAPSHOT}")
  endif()

  _cuprobe_look_for_gpus()
  _cuprobe_settings(settings "${given}")
  if(NOT settings STREQUAL "${_cuprobe_settings}" OR NOT EXISTS "${dir}/cuprobe.cmake" OR NOT EXISTS "${dir}/cuprobe.h")
    # If it fails halfway, the files are of no settings at all.
    unset(_cuprobe_settings CACHE)
    _cuprobe_choose("${dir}" "${given}")
  endif()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _cuprobe_follow_targets_last 0)
endfunction()

# Sets `out` to the directory of a cuprobe.h that holds for `architectures`. It stays while the settings do.
function(_cuprobe_header_for out architectures)
  string(SHA1 digest "${architectures}|${_cuprobe_settings}")
  string(SUBSTRING "${digest}" 0 12 digest)
  set(dir "${CMAKE_BINARY_DIR}/cuprobe-generated/for-${digest}")
  set(${out} "${dir}" PARENT_SCOPE)
  if(EXISTS "${dir}/cuprobe.h")
    return()
  endif()
  _cuprobe_tool_options(tools)
  _cuprobe_gpu_options(gpu)
  _cuprobe_arch_option(arch "${architectures}")
  # What cannot be vouched for is left out: first the GPU's facts, and then the targets.
  set(status 1)
  if(architectures AND NOT architectures STREQUAL "native")
    _cuprobe_emit("${dir}" "${tools};${gpu};${arch}")
    if(NOT status EQUAL 0)
      _cuprobe_emit("${dir}" "${tools};${arch}" CUDA_VISIBLE_DEVICES=-1)
    endif()
  endif()
  if(NOT status EQUAL 0)
    _cuprobe_emit("${dir}" "${tools};--toolkit-only")
  endif()
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "cuprobe failed (${status}):\n${said}")
  endif()
endfunction()

# Runs when all the lists have been read. Each target in and below `directory` that is built for other
# architectures than cuprobe_configure saw gets a cuprobe.h of its own.
function(_cuprobe_follow_targets directory)
  get_property(chosen GLOBAL PROPERTY cuprobe_architectures)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    get_property(own TARGET ${target} PROPERTY CUDA_ARCHITECTURES)
    if(type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$" OR "${own}" STREQUAL "" OR "${own}" STREQUAL "${chosen}")
      continue()
    endif()
    if(own STREQUAL "native" AND CMAKE_CUDA_ARCHITECTURES_NATIVE)
      set(own "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
    endif()
    _cuprobe_header_for(dir "${own}")
    target_include_directories(${target} BEFORE PRIVATE "${dir}")
  endforeach()
  get_property(subdirectories DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    _cuprobe_follow_targets("${subdirectory}")
  endforeach()
endfunction()

# Waits for the project's own deferred calls, which may set architectures. Another package may be
# waiting to be last too, so the turns are counted.
function(_cuprobe_follow_targets_last turn)
  cmake_language(DEFER GET_CALL_IDS waiting)
  if(waiting AND turn LESS 100)
    math(EXPR turn "${turn} + 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _cuprobe_follow_targets_last ${turn})")
  else()
    _cuprobe_follow_targets("${CMAKE_SOURCE_DIR}")
  endif()
endfunction()

# Puts cuprobe's cache in front of nvcc, unless the user has chosen a launcher.
function(_cuprobe_use_cache)
  if(NOT _cuprobe_uses_cache OR CMAKE_HOST_WIN32 OR DEFINED CMAKE_CUDA_COMPILER_LAUNCHER
      OR DEFINED ENV{CMAKE_CUDA_COMPILER_LAUNCHER})
    return()
  endif()
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${CUPROBE_EXECUTABLE}" cache compile
    "--project-dir=${CMAKE_SOURCE_DIR}" "--build-dir=${CMAKE_BINARY_DIR}" -- PARENT_SCOPE)
  # CMake names sources in full, so each assert would tie its object to this checkout. nvcc would
  # split the flag at other characters than these.
  if(CMAKE_SOURCE_DIR MATCHES "^[-+./_0-9A-Za-z]+$")
    add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=-fmacro-prefix-map=${CMAKE_SOURCE_DIR}/=>")
  endif()
endfunction()

# Notes the architectures that the first call's cuprobe.h is for.
function(_cuprobe_note_architectures)
  get_property(is_noted GLOBAL PROPERTY cuprobe_architectures SET)
  if(NOT is_noted)
    set_property(GLOBAL PROPERTY cuprobe_architectures "${CMAKE_CUDA_ARCHITECTURES}")
  endif()
endfunction()

# A macro, so that the constants become variables of the caller.
macro(cuprobe_configure)
  set(CUPROBE_INCLUDE_DIR "${CMAKE_BINARY_DIR}/cuprobe-generated")
  _cuprobe_update("${CUPROBE_INCLUDE_DIR}" ${ARGN})
  include("${CUPROBE_INCLUDE_DIR}/cuprobe.cmake")
  # CMake would give the GPU its plain target, and lose the code that only the `a` target gets.
  if("${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "native")
    set(CMAKE_CUDA_ARCHITECTURES "${CUPROBE_CMAKE_ARCHITECTURES}")
  endif()
  _cuprobe_note_architectures()
  include_directories("${CUPROBE_INCLUDE_DIR}")
  _cuprobe_use_cache()
  _cuprobe_complete_wheel()
endmacro()

# cuprobe_add_tuned(winners tuned.json [KERNEL name] [FLAGS -DN=4 ...]) makes a library of the
# file's winners. A target that links it includes winners.h, and calls launch_KERNEL.
function(cuprobe_add_tuned name file)
  cmake_parse_arguments(PARSE_ARGV 2 given "" KERNEL FLAGS)
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cuprobe_add_tuned takes only KERNEL and FLAGS, and got ${given_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(file "${file}" ABSOLUTE)
  set(dir "${CMAKE_CURRENT_BINARY_DIR}/cuprobe-${name}")
  file(CONFIGURE OUTPUT "${dir}/${name}.h" @ONLY CONTENT
    "#pragma once\n#define CUPROBE_DECLARE_ONLY\n#include \"@name@.cpp\"\n#undef CUPROBE_DECLARE_ONLY\n")
  _cuprobe_tool_options(options)
  if(given_KERNEL)
    list(APPEND options "--kernel=${given_KERNEL}")
  endif()
  # Only cuprobe knows the sources, so it runs in each build. It keeps a file that would not change.
  add_custom_target(${name}_source BYPRODUCTS "${dir}/${name}.cpp" VERBATIM
    COMMAND "${CUPROBE_EXECUTABLE}" emit --format dispatch "--tuned=${file}" -o "${dir}/${name}.cpp"
      ${options} -- ${given_FLAGS})
  add_library(${name} STATIC "${dir}/${name}.cpp")
  add_dependencies(${name} ${name}_source)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${name} PRIVATE cxx_std_11)
  target_include_directories(${name} INTERFACE "${dir}")
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endfunction()
