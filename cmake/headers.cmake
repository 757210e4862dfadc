# Libraries of which only headers are used. Layers link them inside $<BUILD_INTERFACE:...>, so that
# the users of an installed podemu do not need them.

find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Highway's library would choose a target, which the job's hosts agree on anyway, and it spends 3 ms
# on a timer whenever it is loaded.
pkg_check_modules(podemu_highway REQUIRED libhwy)
add_library(podemu::highway INTERFACE IMPORTED)
target_include_directories(podemu::highway INTERFACE ${podemu_highway_INCLUDE_DIRS})
