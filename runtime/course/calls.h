#pragma once

#include <memory>

#include "runtime/course/stage.h"

namespace podemu {

// The programs of a job that learns them one by one, from a driver. Calls are numbered from 0. What
// has been said of one never changes, so that a job can go back and make it again.
class Calls {
 public:
  virtual ~Calls() = default;

  struct Call {
    std::shared_ptr<const Stage> stage;
    bool ends_step = true;
  };

  virtual int64_t known() const = 0;
  // Compiled for the shape of `base`, which is the job's own stage.
  virtual Call call(int64_t number, const std::shared_ptr<const Stage>& base) = 0;
  // By lookup. It needs no chips, and so also serves a replay.
  virtual std::vector<IdCounts> count_ids(int64_t number) = 0;
  // Of a step whose predecessor is known in full.
  virtual int64_t first_of(int64_t step) const = 0;
  virtual std::shared_ptr<const Holdings> holdings_before(int64_t number) const = 0;
};

}  // namespace podemu
