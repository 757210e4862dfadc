# The GPU back end takes only headers and nvcc from the toolkit. Its libraries are loaded at run
# time, and its one kernel is embedded, so nothing that is built or installed depends on CUDA.
option(PODEMU_CUDA "Build --mxu cuda, if the CUDA toolkit is found" ON)
if(PODEMU_CUDA AND NOT CMAKE_CROSSCOMPILING)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(PODEMU_CUDA AND TARGET CUDA::cublasLt AND CUDAToolkit_NVCC_EXECUTABLE)
  set(PODEMU_HAS_CUDA ON)
else()
  set(PODEMU_HAS_CUDA OFF)
endif()

# podemu_add_cuda(TARGET KERNELS) defines cuda_kernel_image() in the target.
function(podemu_add_cuda target kernels)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -arch=all-major -std=c++17
            -Wno-deprecated-gpu-targets -allow-unsupported-compiler -I${PROJECT_SOURCE_DIR}
            -MD -MF ${image}.d -o ${image} ${kernels}
    DEPENDS ${kernels}
    DEPFILE ${image}.d
    VERBATIM)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/kernel_image.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -Dimage=${image} -Dsource=${source}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    DEPENDS ${image} ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  set_property(SOURCE gpu/cuda/cuda_api.cpp APPEND PROPERTY COMPILE_DEFINITIONS
               PODEMU_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
endfunction()
