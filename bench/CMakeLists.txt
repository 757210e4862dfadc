add_executable(bare_matmul bare_matmul.cpp)
target_link_libraries(bare_matmul PRIVATE onednn fmt::fmt)
