# Builds kernelproof plugins and registers suites with CTest. Call enable_testing() at the top level.
#
#   kernelproof_add_plugin(NAME SOURCE...)
#
#   kernelproof_add_suite(NAME
#     TARGETS TARGET=BACKEND...   # BACKEND is a plugin's CMake target, or what -b takes
#     [SOURCES SUITE|CASE...]     # by default the built-in sweeps
#     [CATEGORIES CATEGORY...]    # by default one test, `default`, with no --category
#     [LABELS LABEL...]
#     [ARGS ARGUMENT...]          # for `kernelproof run`
#     [DEPENDS CMAKE_TARGET...])  # built before the check targets run
#
# Each target and category gives a test named TARGET_CATEGORY_NAME. Each category gives the build
# targets CATEGORY-check and CATEGORY-check-verbose.
include_guard(GLOBAL)
cmake_policy(VERSION 3.19)

find_program(KERNELPROOF_EXECUTABLE kernelproof DOC "The kernelproof command" REQUIRED)
set(KERNELPROOF_ENABLED_TARGETS "" CACHE STRING "The targets whose tests run; empty means all")
set(KERNELPROOF_ARGS "" CACHE STRING "A list of more arguments for every `kernelproof run`")

function(kernelproof_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include")
endfunction()

function(kernelproof_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "TARGETS;SOURCES;CATEGORIES;LABELS;ARGS;DEPENDS")
  if(suite_UNPARSED_ARGUMENTS OR NOT suite_TARGETS)
    message(FATAL_ERROR "kernelproof_add_suite(${name}): expected TARGETS TARGET=BACKEND... after the name")
  endif()
  if(NOT suite_CATEGORIES)
    set(suite_CATEGORIES default)
  endif()

  foreach(entry IN LISTS suite_TARGETS)
    if(NOT entry MATCHES "^([A-Za-z0-9_-]+)=(.+)$")
      message(FATAL_ERROR "kernelproof_add_suite(${name}): expected TARGET=BACKEND, not `${entry}`")
    endif()
    set(target "${CMAKE_MATCH_1}")
    set(backend "${CMAKE_MATCH_2}")
    set_property(GLOBAL APPEND PROPERTY KERNELPROOF_DECLARED_TARGETS ${target})

    set(depends ${suite_DEPENDS})
    string(REGEX MATCH "^([^,]+)(.*)$" ignored "${backend}")
    if(TARGET "${CMAKE_MATCH_1}")
      list(APPEND depends ${CMAKE_MATCH_1})
      set(backend "plugin:$<TARGET_FILE:${CMAKE_MATCH_1}>${CMAKE_MATCH_2}")
    endif()

    # A disabled test is still registered, so that CTest lists it as not run.
    set(disabled FALSE)
    if(KERNELPROOF_ENABLED_TARGETS AND NOT target IN_LIST KERNELPROOF_ENABLED_TARGETS)
      message(STATUS "kernelproof: ${name} is disabled on ${target}, which is not in KERNELPROOF_ENABLED_TARGETS")
      set(disabled TRUE)
      set(depends "")
    endif()

    foreach(category IN LISTS suite_CATEGORIES)
      set(selection --category ${category})
      if(category STREQUAL "default")
        set(selection "")
      endif()
      _kernelproof_categories_with(${category} categories)
      set(labels ${categories} ${target} ${suite_LABELS})
      set(test ${target}_${category}_${name})
      add_test(
        NAME ${test}
        COMMAND "${KERNELPROOF_EXECUTABLE}" run ${suite_SOURCES} -b "${backend}" ${selection} ${suite_ARGS}
                ${KERNELPROOF_ARGS}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
      set_tests_properties(${test} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 3 DISABLED ${disabled})
      foreach(label IN LISTS categories)
        _kernelproof_check_target(${label}-check ${label} --output-on-failure ${depends})
        _kernelproof_check_target(${label}-check-verbose ${label} --verbose ${depends})
      endforeach()
    endforeach()
  endforeach()
endfunction()

# Tiers nest: a test in one is also in every later one.
function(_kernelproof_categories_with category result)
  set(tiers quick standard nightly)
  list(FIND tiers ${category} position)
  if(position GREATER_EQUAL 0)
    list(SUBLIST tiers ${position} -1 category)
  endif()
  set(${result} ${category} PARENT_SCOPE)
endfunction()

function(_kernelproof_check_target name label verbosity)
  if(NOT TARGET ${name})
    add_custom_target(
      ${name}
      COMMAND "${CMAKE_CTEST_COMMAND}" -C "$<IF:$<BOOL:$<CONFIG>>,$<CONFIG>,None>" -L "^${label}$" ${verbosity}
              --no-tests=error
      WORKING_DIRECTORY "${CMAKE_BINARY_DIR}"
      USES_TERMINAL VERBATIM)
  endif()
  if(ARGN)
    add_dependencies(${name} ${ARGN})
  endif()
endfunction()

# A misspelt target would disable the one that was meant.
function(_kernelproof_check_enabled_targets)
  get_property(declared GLOBAL PROPERTY KERNELPROOF_DECLARED_TARGETS)
  foreach(target IN LISTS KERNELPROOF_ENABLED_TARGETS)
    if(NOT target IN_LIST declared)
      message(WARNING "KERNELPROOF_ENABLED_TARGETS names `${target}`, which no suite has")
    endif()
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _kernelproof_check_enabled_targets)
