cmake_minimum_required(VERSION 3.19)
project(matmul CUDA)
enable_testing()
include(../../cmake/Kernelproof.cmake)

kernelproof_add_plugin(matmul matmul.cu)

# The tests are gpu_quick_matmul and gpu_standard_matmul. With no GPU, CTest shows them as skipped.
kernelproof_add_suite(matmul TARGETS gpu=matmul CATEGORIES quick standard)
