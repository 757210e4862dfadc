#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace podemu {

// A file like Criteo's click logs: on each line a label, dense features, and a category for each
// table. See docs/recommender.md.
struct ClickFile {
  static constexpr uint64_t kNoCategory = 0;

  // The two counts are 0 where the file itself is to tell. Throws BadInput that names the line.
  static ClickFile read(const std::filesystem::path& path, int64_t dense_features, int64_t tables);

  int64_t samples() const { return std::ssize(labels); }

  int64_t dense_features = 0;
  int64_t tables = 0;
  // These three by sample.
  std::vector<uint8_t> labels;
  std::vector<float> dense;          // Their logarithms.
  std::vector<uint64_t> categories;  // Their hashes.
  std::string checksum;              // Of those, and so the same however the file was saved.
};

}  // namespace podemu
