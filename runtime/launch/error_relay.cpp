#include "runtime/launch/error_relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/child.h"
#include "base/errors.h"
#include "base/text.h"

namespace podemu {

ErrorRelay::ErrorRelay() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw JobFailure("the host refused a pipe");
  output_ = Descriptor(ends[0]);
  input_ = Descriptor(ends[1]);
  fcntl(output_.number(), F_SETFL, O_NONBLOCK);
}

void ErrorRelay::pass_on() {
  constexpr int kMostComplaints = 3;
  std::array<char, 1 << 16> chunk;
  const int64_t count = read(output_.number(), chunk.data(), chunk.size());
  if (count > 0) unfinished_.append(chunk.data(), count);
  for (size_t end = 0; (end = unfinished_.find('\n')) != std::string::npos;
       unfinished_.erase(0, end + 1)) {
    const std::string_view line(unfinished_.data(), end + 1);
    // Open MPI says so whenever ssh was quick to start, and it reads like a refused login.
    if (line.find("Warning: setpgid(") != std::string_view::npos) continue;
    const bool is_ours = line.starts_with(kComplaintPrefix);
    // Every process may say the same.
    if (!is_ours || ++complaints_ <= kMostComplaints)
      std::fwrite(line.data(), 1, line.size(), stderr);
    if (is_ours && complaint_.empty())
      complaint_ = in_ascii(std::string(split(line.substr(kComplaintPrefix.size()), ';')[0]));
  }
}

}  // namespace podemu
