cmake_minimum_required(VERSION 3.19)
project(matmul C)
enable_testing()
include(../../cmake/Kernelproof.cmake)

kernelproof_add_plugin(matmul matmul.c)
target_compile_options(matmul PRIVATE -O2)

# The tests are cpu_quick_matmul and cpu_standard_matmul.
kernelproof_add_suite(matmul TARGETS cpu=matmul CATEGORIES quick standard)
