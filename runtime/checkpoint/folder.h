#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "chip/host_cpu.h"
#include "ocs/faults/trigger.h"
#include "runtime/checkpoint/shard_file.h"

namespace podemu {

struct Manifest {
  std::string job;  // Its fingerprint: all that the values depend on, but slice and mesh.
  Moment moment;
  std::string sum_order;                // Slice, mesh, algorithms and instruction set.
  std::map<std::string, Shape> arrays;  // Whole.
  std::optional<InstructionSet> instruction_set;
  std::vector<FileSum> files;
};

// A job's checkpoints, a subfolder each; docs/checkpoints.md has the format. One comes into being
// by a rename, so it is whole or it is not there.
class CheckpointFolder {
 public:
  // Makes and locks it. Throws BadInput if that fails, or if it holds another job's checkpoints.
  CheckpointFolder(std::filesystem::path path, std::string job);

  std::filesystem::path path_of(int64_t step) const;
  // Of those that it has, the newest first.
  std::vector<int64_t> steps() const;

  // These throw std::system_error. The draft is an empty folder for the files of the manifest.
  std::filesystem::path open_draft() const;
  // Also removes all but the last few before it.
  void commit(const Manifest& manifest) const;
  void discard_draft() const;

  // The newest whose checksums hold. Those that it passes over are set aside, and named in
  // `remarks`.
  std::optional<Manifest> newest(int64_t last_step, std::vector<std::string>& remarks) const;

  // Of the newest sound manifest, without a look at its files.
  std::optional<InstructionSet> instruction_set() const;

 private:
  Manifest read_manifest(int64_t step) const;

  std::filesystem::path path_;
  std::string job_;
  Descriptor lock_;
};

}  // namespace podemu
