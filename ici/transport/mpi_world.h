#pragma once

#include "ici/transport/world.h"

namespace podemu {

// Starts MPI, which can be done once in a process's life. Use join_world.
std::unique_ptr<World> join_mpi_world(std::chrono::milliseconds patience);

// Of the library that is loaded: "Open MPI v4.1.4". It does not start MPI.
std::string mpi_library();

}  // namespace podemu
