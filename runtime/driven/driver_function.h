#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/course/stage.h"

namespace podemu {

namespace v1 {
class LoadRequest;
}

// How the chips share an array, kept once for all arrays that lie alike.
struct ArrayLayout {
  int number = 0;
  StateArray array;
};

class ArrayLayouts {
 public:
  explicit ArrayLayouts(int chips) : chips_(chips) {}

  // It stays valid as long as this does.
  const ArrayLayout* find(const StateArray& array);

 private:
  int chips_;
  std::map<std::tuple<DType, Dims, std::vector<Dims>, std::string>, ArrayLayout> known_;
};

// A program that a driver has loaded.
class DriverFunction {
 public:
  // One that does nothing, and takes no time.
  DriverFunction() = default;
  // Throws BadInput. `options` must outlive this.
  DriverFunction(const v1::LoadRequest& request, const std::shared_ptr<const Stage>& base,
                 const JobOptions& options, ArrayLayouts& layouts);

  // Compiled for the shape of the job's own stage. Only the lead's thread may call it.
  const std::shared_ptr<const Stage>& stage(const std::shared_ptr<const Stage>& base);

  std::string name;
  std::vector<const ArrayLayout*> parameters;
  std::vector<const ArrayLayout*> results;
  std::vector<bool> takes_over;  // By parameter: whether a result is written over it.
  Bytes hbm_peak;
  std::shared_ptr<const TableLayout> tables;  // If it takes bags of ids for those.

 private:
  void read_hlo(const std::string& file, std::vector<ChipId> chips, const Topology& topology,
                ArrayLayouts& layouts);

  const JobOptions* options_ = nullptr;
  Workload workload_;
  std::shared_ptr<const Stage> base_;
  std::shared_ptr<const Stage> stage_;
};

}  // namespace podemu
