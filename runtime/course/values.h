#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/course/stage.h"
#include "runtime/exec/grant.h"

namespace podemu {

// The side of a job that `predict` leaves out: its state on the chips, and on the disk.
class Values {
 public:
  virtual ~Values() = default;

  // The newest sound checkpoint, up to that step.
  virtual std::optional<Moment> find_checkpoint(int64_t last_step) = 0;
  // Gives the chips the state of that checkpoint, or else of the start, and returns its step.
  // Nothing of what they held is kept.
  virtual int64_t restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) = 0;
  // Says whether it worked.
  virtual bool save(const Moment& now) = 0;
  // These chips lose their state, and get it again from their replicas.
  virtual void replace(const std::vector<ChipId>& chips) = 0;

  // Takes that step's batch from the feed, and gives the counts of its ids, by lookup. It needs no
  // state, and so also serves a replay.
  virtual std::vector<IdCounts> feed(const std::shared_ptr<const Stage>& stage, int64_t number) = 0;
  // With the batch that was taken last. Gives the loss, if there is one.
  virtual std::optional<double> step(const Grant& grant, int64_t number,
                                     const Regrant& regrant) = 0;

  // Does what may take long, without the chips' processes taking the lead for lost.
  virtual void stay_in_touch_during(const std::function<void()>& work) = 0;
  // What users should hear of the disk.
  virtual std::vector<std::string> take_remarks() = 0;
};

}  // namespace podemu
