# add_subdirectory() this folder, then link to pmu_bridge::agent. You supply the port.
cmake_minimum_required(VERSION 3.13)
project(pmu_bridge_agent LANGUAGES C)

option(PMUB_DISABLE "Turn every call to the pmu-bridge agent into nothing" OFF)

if(PMUB_DISABLE)
  add_library(pmu_bridge_agent INTERFACE)
  target_compile_definitions(pmu_bridge_agent INTERFACE PMUB_DISABLE)
  target_include_directories(pmu_bridge_agent INTERFACE include)
else()
  file(GLOB sources CONFIGURE_DEPENDS src/*.c)
  add_library(pmu_bridge_agent STATIC ${sources})
  target_compile_features(pmu_bridge_agent PUBLIC c_std_99)
  target_include_directories(pmu_bridge_agent PUBLIC include)
  # Public, because they change the size of the storage that the application declares.
  foreach(part RECORDING TELEMETRY SYMBOLS TENSORS)
    option(PMUB_NO_${part} "Leave this part out of the pmu-bridge agent" OFF)
    if(PMUB_NO_${part})
      target_compile_definitions(pmu_bridge_agent PUBLIC PMUB_NO_${part})
    endif()
  endforeach()
endif()
add_library(pmu_bridge::agent ALIAS pmu_bridge_agent)
