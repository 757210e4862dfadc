#pragma once

#include <string>
#include <string_view>

#include "base/units.h"

namespace podemu {

// The one description of the machine, from which every cost follows. The defaults are a TPU v4.
//
// Sources: ISCA is Jouppi et al., "TPU v4: An Optically Reconfigurable Supercomputer", 2023.
// Probe is ayaka14732's cycle counts on four v4 chips (the GitHub repositories
// tpu-v4-latency-numbers and pallas-tpu-tutorial).

// A weight-stationary systolic array.
struct SystolicArray {
  int64_t size = 128;            // ISCA
  Cycles weight_load{64};        // Assumed: two bf16 rows a cycle.
  Cycles result_latency{83};     // Probe
  bool preloads_weights = true;  // Probe
};

struct MemoryLevel {
  Bytes capacity;
  BytesPerSecond read;  // For the whole chip.
  BytesPerSecond write;
  Cycles latency;  // To set up a DMA.
};

// ISCA has the parts of a SparseCore, and none of their times.
struct SparseCoreSpeed {
  int64_t tiles = 16;          // ISCA; each has an equal channel of the HBM.
  Bytes spmem = kKiB * 2'560;  // ISCA
  Cycles issue{500};           // Assumed: for the sequencer to set up one pass of a stage.
  Cycles row_issue{4};         // Assumed: for a fetch or flush unit to ask for a row.
  int64_t id_limit = 4'096;    // Assumed: what a core may ask of another in one pass.
};

// A host, where it keeps the embedding tables.
struct HostSpeed {
  int chips = 4;                                            // ISCA
  BytesPerSecond pcie = kMegabytePerSecond * 15'750;        // For a chip: PCIe 3 x16.
  Bytes memory{400'000'000'000};                            // Assumed.
  BytesPerSecond bandwidth = kMegabytePerSecond * 200'000;  // Assumed: eight channels of DDR4.
  Picoseconds row{500};                         // Assumed: a hundred cores, at 50 ns for a row.
  Picoseconds op = kMicrosecond * 10;           // Assumed: to set those cores to work.
  Picoseconds dcn_latency = kMicrosecond * 20;  // Assumed.
};

struct LinkSpeed {
  BytesPerSecond payload = kMegabytePerSecond * 43'400;  // Probe; the wire carries 50 GB/s.
  Picoseconds first_hop = kNanosecond * 1'260;           // Probe; includes both endpoints.
  Picoseconds further_hop = kNanosecond * 470;           // Probe
  Picoseconds signal_first_hop = kNanosecond * 580;      // Probe: a DMA's credit.
  Bytes packet{512};                                     // Assumed.
  Picoseconds collective_launch = kNanosecond * 9'700;   // Fitted to Probe's 16 KiB psum.
  Picoseconds fault_detection = kMicrosecond * 100;      // Assumed.
  Picoseconds table_load = kMillisecond;                 // Assumed.
};

// What it takes to notice a fault and to recover from it. None of it is published.
struct ControlSpeed {
  Picoseconds heartbeat = kSecond;                      // Assumed.
  Picoseconds progress_timeout = kSecond * 10;          // Assumed.
  double slow_below = 0.9;                              // Assumed: the share that raises an alarm.
  Picoseconds mirror_move = kMillisecond * 10;          // Assumed; ISCA says milliseconds.
  Picoseconds preflight = kSecond * 5;                  // Assumed.
  Picoseconds job_start = kSecond * 10;                 // Assumed.
  Picoseconds storage_latency = kMillisecond * 10;      // Assumed.
  BytesPerSecond storage = kMegabytePerSecond * 1'000;  // Assumed, for a host.
  BytesPerSecond dcn = kMegabytePerSecond * 6'600;      // For a host: PaLM's gradient bursts.
};

struct Hardware {
  int64_t clock_hertz = 1'050'000'000;  // ISCA
  int64_t cores = 2;                    // ISCA
  int64_t mxus_per_core = 4;            // ISCA
  SystolicArray mxu;
  int64_t lanes = 128;         // ISCA
  int64_t sublanes = 8;        // ISCA; a vector register is lanes x sublanes of 32 bits.
  int64_t alus_per_lane = 16;  // ISCA
  Cycles op_issue{30};         // Fitted to Probe's products of one and two tiles.
  Cycles row_issue{8};         // Assumed: for a scalar unit to start one row's DMA.

  // 30.75 of the 32 GiB are usable (a MaxText log). Rates and latency: Probe.
  MemoryLevel hbm{
      kMiB * 31'488, kMegabytePerSecond * 973'000, kMegabytePerSecond * 1'023'000, {484}};
  // Size: ISCA. Probe's rates for one core, assumed to double with two.
  MemoryLevel cmem{
      kMiB * 128, kMegabytePerSecond * 4'300'800, kMegabytePerSecond * 2'150'400, {311}};
  // Size: ISCA. Assumed: each core loads three registers and stores one in a cycle.
  MemoryLevel vmem{kMiB * 32, kMegabytePerSecond * 25'804'800, kMegabytePerSecond * 8'601'600, {0}};

  SparseCoreSpeed sparse;
  HostSpeed host;
  LinkSpeed ici;
  ControlSpeed control;

  Picoseconds time(Cycles cycles) const { return time_at_rate(cycles.count, clock_hertz); }
  double peak_flops() const;  // In bf16.

  // Overrides a figure, given as NAME=VALUE. Throws BadInput.
  void assume(std::string_view setting);
};

Hardware parse_generation(std::string_view name);  // Throws BadInput.

}  // namespace podemu
