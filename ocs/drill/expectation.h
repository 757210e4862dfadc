#pragma once

#include <string>

namespace podemu {

struct Verdict {
  std::string job;
  std::string claim;
  bool holds = false;
  std::string found;
};

// A sentence about how a job is to end, such as "at most 3 steps lost".
class Expectation {
 public:
  Expectation(std::string job, const std::string& sentence);  // Throws BadInput.

  const std::string& job() const { return job_; }
  bool needs_reference() const;
  bool expects_failure() const;

  // `report` is the job's JSON, and empty if it has none. `reference` is that of its fault-free
  // twin.
  Verdict judge(const std::string& state, const std::string& report,
                const std::string& reference) const;

 private:
  std::string job_;
  std::string sentence_;
  size_t form_ = 0;
  std::string argument_;
};

}  // namespace podemu
