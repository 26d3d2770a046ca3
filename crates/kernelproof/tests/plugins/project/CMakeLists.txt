cmake_minimum_required(VERSION 3.19)
project(suites C)
enable_testing()
include(../../../../../cmake/Kernelproof.cmake)

kernelproof_add_plugin(calls ../calls.c)

kernelproof_add_suite(products
  TARGETS cpu=calls model=model:h100 gpu=cuda
  SOURCES suite.yaml
  CATEGORIES quick nightly smoke
  LABELS blas)
kernelproof_add_suite(faulty TARGETS cpu=calls,env.FAULT=tail SOURCES matmul:f32:m=2,n=2,k=9 ARGS --seed 7)
