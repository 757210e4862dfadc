// A one-way ring all-reduce, axis by axis, on SimGrid's own torus with 50 GB/s and 1 us links. It
// shares no code with podemu. Usage: simgrid_all_reduce SIDE BYTES. Prints the simulated seconds.

#include <fmt/format.h>
#include <simgrid/s4u.hpp>

#include <string>
#include <vector>

namespace s4u = simgrid::s4u;

namespace {

void all_reduce(int chip, int side, uint64_t bytes, const std::vector<s4u::Mailbox*>& mailboxes) {
  static int token = 0;
  for (const int axis : {0, 1, 2, 2, 1, 0}) {
    int stride = 1;
    for (int i = 0; i < axis; ++i) stride *= side;
    const int position = chip / stride % side;
    const int next = chip + ((position + 1) % side - position) * stride;
    for (int round = 1; round < side; ++round) {
      const s4u::CommPtr sent =
          mailboxes[next * 3 + axis]->put_async(&token, bytes / stride / side);
      mailboxes[chip * 3 + axis]->get<int>();
      sent->wait();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  s4u::Engine engine(&argc, argv);
  for (const char* setting :
       {"network/model:CM02", "network/TCP-gamma:0", "network/crosstraffic:0"})
    s4u::Engine::set_config(setting);
  const int side = std::stoi(argv[1]);
  const uint64_t bytes = std::stoull(argv[2]);

  std::vector<s4u::Host*> hosts;
  const s4u::ClusterCallbacks make_host(
      [&](s4u::NetZone* zone, const std::vector<unsigned long>& /*coord*/, unsigned long id) {
        hosts.push_back(zone->create_host(std::to_string(id), 1e9)->seal());
        return std::pair(hosts.back()->get_netpoint(),
                         static_cast<simgrid::kernel::routing::NetPoint*>(nullptr));
      });
  s4u::create_torus_zone("torus", nullptr, std::vector<unsigned long>(3, side), make_host, 50e9,
                         1e-6, s4u::Link::SharingPolicy::SPLITDUPLEX)
      ->seal();
  std::vector<s4u::Mailbox*> mailboxes(hosts.size() * 3);
  for (size_t i = 0; i < mailboxes.size(); ++i)
    mailboxes[i] = s4u::Mailbox::by_name(std::to_string(i));
  for (int chip = 0; chip < std::ssize(hosts); ++chip)
    s4u::Actor::create("chip", hosts[chip],
                       [&, chip] { all_reduce(chip, side, bytes, mailboxes); });
  engine.run();
  fmt::print("{}\n", s4u::Engine::get_clock());
}
