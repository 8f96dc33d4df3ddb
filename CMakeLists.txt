cmake_minimum_required(VERSION 3.21)
project(dpm LANGUAGES CXX)

option(DPM_WERROR "Treat compiler warnings as errors" OFF)
option(DPM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(MSVC)
  message(FATAL_ERROR
    "dpm's kernels need the vector extensions of GCC or Clang. On Windows, put MinGW-w64's g++ on "
    "PATH, and set the environment variables CXX=g++ and CMAKE_GENERATOR=Ninja.")
endif()

list(LENGTH CMAKE_OSX_ARCHITECTURES architecture_count)
if(APPLE AND architecture_count GREATER 1)
  message(FATAL_ERROR
    "dpm's kernels differ between architectures, so a build is for one of them. Set the "
    "environment variable ARCHFLAGS to '-arch arm64' or '-arch x86_64'.")
endif()

# The compiler is asked, because on a Mac that builds for the other architecture
# CMAKE_SYSTEM_PROCESSOR still names its own.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" DPM_TARGET_IS_X86_64)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(csrc)
# Without errno to set, the compiler may vectorise sqrt. Unlike -ffast-math, this changes no result.
add_compile_options(-Wall -Wextra -fno-math-errno -ffp-contract=fast)
# On ARM, GCC would move a tile's loads so far ahead that its sums no longer fit the registers.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
if(DPM_WERROR)
  add_compile_options(-Werror)
endif()
if(DPM_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB bindings CONFIGURE_DEPENDS csrc/bindings/*.cpp)
file(GLOB runtime CONFIGURE_DEPENDS csrc/runtime/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS csrc/kernels/*.cpp)

# NO_EXTRAS: link-time optimisation could move wide instructions across instruction-set levels.
pybind11_add_module(_core NO_EXTRAS ${bindings} ${runtime})
target_link_libraries(_core PRIVATE Threads::Threads)
# As one file, the bindings have pybind11 compiled once, which is most of the build's time.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(DPM_SANITIZE)
  target_compile_options(_core PRIVATE -O0)
endif()
if(MINGW)
  # Python finds no DLL of the compiler's on a user's machine, so the module carries its runtime.
  target_link_options(_core PRIVATE -static)
  # Without this, the headers of Python 3.11 take any compiler but Microsoft's to be 32-bit.
  target_compile_definitions(_core PRIVATE MS_WIN64=)
endif()

# Compiles every kernel for one level of csrc/runtime/isa.h, with the flags that follow its name.
function(add_kernel_level level)
  add_library(kernels_${level} OBJECT ${kernels})
  target_compile_definitions(kernels_${level} PRIVATE DPM_ISA=${level})
  target_compile_options(kernels_${level} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${level})
endfunction()

# Lowest first: of several copies of an inline function, the linker keeps the first.
add_kernel_level(baseline)
if(DPM_TARGET_IS_X86_64)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # On Windows GCC aligns the stack to 16 bytes, yet keeps wider vectors there with instructions
    # that fault unless they are aligned (its bug 54412). The assembler swaps in ones that don't.
    set(wide_flags -Wa,-muse-unaligned-vector-move)
  endif()
  add_kernel_level(avx2 ${wide_flags} -mavx2 -mfma)
  add_kernel_level(avx512 ${wide_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
                   -mprefer-vector-width=512)
endif()

install(TARGETS _core LIBRARY DESTINATION dpm)
