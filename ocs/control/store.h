#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "ocs/control/ledger.h"

namespace SQLite {
class Database;
}

namespace podemu {

// A ledger in SQLite: a row for each job, fault and event, holding its message from jobs.proto.
// Cross-connects follow from the jobs' sites and shapes.
class Store {
 public:
  // Throws BadInput if the file is not such a store, or is of a later version.
  explicit Store(const std::filesystem::path& file);
  ~Store();

  // None if it is new.
  std::optional<Ledger> load() const;
  // All of the ledger's changes or none. They are on disk when it returns. Throws JobFailure.
  void save(const Ledger& ledger);

 private:
  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace podemu
