#include <doctest/doctest.h>
#include <sys/mman.h>

#include <algorithm>
#include <random>

#include "base/errors.h"
#include "base/files.h"
#include "ici/slice.h"
#include "ici/transport/placement.h"
#include "runtime/launch/hostfile.h"
#include "runtime/launch/shares.h"

namespace podemu {
namespace {

std::string listed(std::string_view text) {
  const Descriptor file(memfd_create("hosts", 0));
  write_durably(file.path(), {text});
  std::string hosts;
  for (const ListedHost& host : read_hostfile(file.path()))
    hosts += fmt::format("{}={} ", host.name, host.slots);
  return hosts;
}

int cables_between_hosts(const char* slice, int host_count) {
  const Topology topology = parse_slice(slice);
  std::vector<int> hosts(topology.chips());
  for (int process = 0; process < topology.chips(); ++process)
    hosts[process] = process % host_count;
  const Placement placement(topology, hosts);
  return static_cast<int>(std::ranges::count_if(topology.cables(), [&](const Cable& cable) {
    return hosts[placement.process_of(cable.one_end.chip)] !=
           hosts[placement.process_of(cable.other_end.chip)];
  }));
}

TEST_CASE("a hostfile reads the same however it was saved") {
  for (const char* text :
       {"a slots=2\nb.lab slots=1\n", "\xEF\xBB\xBF# Lab\r\n\r\n a\tSlots = 2 # two\r\nb.lab:1",
        "Host,Slots\n\"a\",2\nb.lab;1\n,\n", "# Lab\ra\rb.lab cpu=1\rA\r",
        "a slots=2 max_slots=8\nb.lab max-slots=1"}) {
    CAPTURE(text);
    CHECK(listed(text) == "a=2 b.lab=1 ");
  }
  CHECK(listed("a\ndns:localhost:3") == "a=0 127.0.0.1=3 ");
}

TEST_CASE("a malformed hostfile is refused by its line") {
  for (const char* line :
       {"-oProxyCommand=x", "b slots=0", "b slots=two", "b slots", "b c", "me@b", "b$(id)",
        "node[1-4]", "::1", "b slots=99999999999", "Our lab machines", "dns:"}) {
    CAPTURE(line);
    CHECK_THROWS_WITH_AS(listed(fmt::format("a\n{}\n", line)), doctest::Contains("line 2"),
                         BadInput);
  }
  CHECK_THROWS_WITH_AS(listed({"a\0\n\0", 4}), doctest::Contains("UTF-8"), BadInput);
}

TEST_CASE("processes are shared out by slots") {
  CHECK(share_out(8, {1, 1, 1}) == std::vector{3, 3, 2});
  CHECK(share_out(64, {32, 16, 16}) == std::vector{32, 16, 16});
  CHECK(share_out(1, {4, 4, 4}, 5) == std::vector{0, 0, 1});
  CHECK(default_processes(64) == 64);
  CHECK(default_processes(65) == 1);
  CHECK(default_processes(128, {8, 8}) == 128);
  CHECK(default_processes(4096, {32, 16, 16}) == 4);
  CHECK(std::ranges::max(share_out(default_processes(4096, {255, 256}), {255, 256})) <= 64);
}

TEST_CASE("every chip has one seat, and processes have equal shares") {
  std::mt19937 random(5);
  for (const char* slice : {"1x1x1", "2x2x1", "3x5x2-torus", "4x4x8-twisted"}) {
    const Topology topology = parse_slice(slice);
    for (int round = 0; round < 20; ++round) {
      const int working = 1 + static_cast<int>(random() % topology.chips());
      std::vector<int> hosts{Placement::kNoChips};
      for (int i = 0; i < working; ++i) hosts.push_back(static_cast<int>(random() % 5));
      const Placement placement(topology, hosts);
      int64_t seated = 0;
      for (int process = 1; process <= working; ++process) {
        const int64_t share = std::ssize(placement.chips_of(process));
        CHECK(std::abs(share * working - topology.chips()) < working);
        seated += share;
      }
      CHECK(seated == topology.chips());
      for (ChipId chip; chip.value < topology.chips(); ++chip.value)
        CHECK(placement.chips_of(placement.process_of(chip)).at(placement.seat_of(chip)) == chip);
    }
  }
}

TEST_CASE("hosts get blocks of the torus, and not slabs") {
  CHECK(cables_between_hosts("8x8x8", 8) == 8 * 6 * 16 / 2);
  CHECK(cables_between_hosts("16x16x16", 64) == 64 * 6 * 16 / 2);
  CHECK(cables_between_hosts("12x4x4-torus", 3) == 3 * 16);
}

}  // namespace
}  // namespace podemu
