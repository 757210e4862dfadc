foreach(example regression ring_all_gather)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE podemu::runtime)
endforeach()
