add_executable(regression regression.cpp)
target_link_libraries(regression PRIVATE podemu::runtime)
