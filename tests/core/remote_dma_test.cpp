#include "runtime/program/remote_dma.h"

#include "fabric_support.h"
#include "runtime/job/job.h"

namespace podemu::test {
namespace {

// Round the ring 0 1 3 2 of a 2x2x1.
const Groups kForward{{{0}, {1}}, {{1}, {3}}, {{3}, {2}}, {{2}, {0}}};
const Groups kBackward{{{1}, {0}}, {{3}, {1}}, {{2}, {3}}, {{0}, {2}}};
const Groups kAcross{{{0}, {3}}, {{1}, {2}}, {{3}, {0}}, {{2}, {1}}};

using Body = std::function<void(const Value& x, Semaphore& a, Semaphore& b)>;

Program program_of(Bytes size, const Body& body) {
  ProgramBuilder builder(4);
  Semaphore a(builder);
  Semaphore b(builder);
  body(builder.parameter({DType::U8, {size.count}}), a, b);
  return builder.program();
}

double cycles_of(Bytes size, const Body& body, const std::vector<std::string>& faults = {}) {
  ProgramBuilder start(4);
  start.output(start.filled({DType::U8, {size.count}}, 1));
  const Job job({"dma", start.program(), program_of(size, body)}, parse_slice("2x2x1"),
                {.faults = faults});
  return to_seconds(job.predict().end.time) * 1.05e9;
}

std::string complaint_about(const Body& body) {
  return complaint_of([&] { prepare(program_of({8}, body), parse_slice("2x2x1")); });
}

}  // namespace

TEST_CASE("a ring all-reduce written with DMAs gives the sum") {
  const Program program = program_of({2}, [](const Value& x, Semaphore& arrived, Semaphore& other) {
    Value passed = x;
    Value total = x;
    for (int step = 1; step < 4; ++step) {
      passed = remote_dma(passed, kForward, arrived);
      arrived.wait();
      total = total + passed;
    }
    x.builder->output(total);
    x.builder->output(remote_dma(x, {{{2}, {1}}, {{3}, {3}}}, other));
    other.wait();
  });
  const std::vector<OnChips> results =
      run_on_pod("2x2x1", program, {{{1, 10}, {2, 20}, {3, 30}, {4, 40}}});
  CHECK(results[0] == OnChips(4, {10, 100}));
  CHECK(results[1] == OnChips{{0, 0}, {3, 30}, {0, 0}, {4, 40}});
}

// The lines that ayaka14732 fitted to four v4 chips (tpu-v4-latency-numbers), in cycles.
TEST_CASE("DMAs take the time measured on real chips") {
  const auto with_credit = [](const Groups& there, const Groups& back, int in_flight) {
    return [=](const Value& x, Semaphore& arrived, Semaphore& credit) {
      for (int i = 0; i < in_flight; ++i) remote_dma(x, there, arrived);
      arrived.wait();
      signal(back, credit);
      credit.wait();
    };
  };
  const Body ping_pong = [](const Value& x, Semaphore& ping, Semaphore& pong) {
    const Value arrived = remote_dma(x, {{{0}, {3}}}, ping);
    ping.wait();
    remote_dma(arrived, {{{3}, {0}}}, pong);
    pong.wait();
  };
  for (const int64_t kib : {1, 64, 4096}) {
    const auto line = [&](double fixed, double slope) {
      return doctest::Approx(fixed + slope * static_cast<double>(kib)).epsilon(0.01);
    };
    CHECK(cycles_of(kKiB * kib, with_credit({{{0}, {1}}}, {{{1}, {0}}}, 1)) == line(1941, 24.77));
    CHECK(cycles_of(kKiB * kib, with_credit(kForward, kBackward, 8)) == line(1929, 198.2));
    CHECK(cycles_of(kKiB * kib, with_credit(kAcross, kAcross, 1)) == line(2909, 24.77));
    CHECK(cycles_of(kKiB * kib, ping_pong) == line(3632, 49.54));
  }
}

TEST_CASE("DMAs share links with each other and with collectives, and run beside compute") {
  const auto both = [](const Groups& second) {
    return cycles_of(kMiB * 16, [&](const Value& x, Semaphore& a, Semaphore& /*b*/) {
      remote_dma(x, kForward, a);
      remote_dma(x, second, a);
      a.wait();
    });
  };
  CHECK(both(kForward) / both(kBackward) == doctest::Approx(2).epsilon(0.01));
  const double beside_permute =
      cycles_of(kMiB * 16, [](const Value& x, Semaphore& a, Semaphore& /*b*/) {
        remote_dma(x, kForward, a);
        x.builder->output(permute(x, kForward));
        a.wait();
      });
  CHECK(beside_permute > both(kForward));

  const auto computing = [](bool before_wait) {
    return cycles_of(kMiB * 16, [&](const Value& x, Semaphore& a, Semaphore& /*b*/) {
      remote_dma(x, kForward, a);
      if (before_wait) x.builder->output(x * x);
      a.wait();
      if (!before_wait) x.builder->output(x * x);
    });
  };
  CHECK(computing(true) == both(kBackward));
  CHECK(computing(false) > computing(true) * 1.05);
}

TEST_CASE("the compiler and the links keep DMAs, signals and work in the program's order") {
  using V = const Value&;
  using S = Semaphore&;
  const auto work = [](V x) { return convert(exponential(convert(x, DType::F32)), DType::U8); };
  const auto with_work = [&](bool before_wait) {
    return cycles_of(kMiB * 16, [&](V x, S a, S /*b*/) {
      const Value landed = remote_dma(x, kForward, a);
      const Value early = before_wait ? work(work(work(x))) : x;
      a.wait();
      x.builder->output((before_wait ? early : work(work(work(x)))) + landed);
    });
  };
  CHECK(with_work(true) < 0.95 * with_work(false));

  const Body plain = [](V x, S a, S /*b*/) {
    remote_dma(x, {{{0}, {1}}}, a);
    remote_dma(x, {{{2}, {3}}}, a);
    a.wait();
  };
  const double alone = cycles_of(kMiB * 16, plain);
  CHECK(cycles_of(kMiB * 16, plain, {"slow-link:0,0,0:+y:0.5@t=10us"}) == doctest::Approx(alone));

  const double after_signal = cycles_of(kMiB * 16, [&](V x, S a, S b) {
    remote_dma(x, kForward, a);
    signal(kForward, b);
    b.wait();
    x.builder->output(work(x));
    a.wait();
  });
  CHECK(after_signal > 1.05 * alone);

  const Program program = program_of(kMiB, [](V x, S a, S /*b*/) {
    remote_dma(x, kForward, a);
    x.builder->output(all_reduce(x, whole_slice(4)));
    a.wait();
  });
  const Executable executable = compile(program, parse_slice("2x2x1"), Precision::Default);
  for (const Buffer& buffer : executable.buffers) CHECK(buffer.first_step <= buffer.last_step);
  CHECK(executable.steps[0].schedule->collective().kind == CollectiveKind::RemoteDma);
}

TEST_CASE("a read that no semaphore orders is an error") {
  using V = const Value&;
  using S = Semaphore&;
  CHECK(mentions(complaint_about([](V x, S a, S /*b*/) {
                   x.builder->output(remote_dma(x, kForward, a) + 1);
                   a.wait();
                 }),
                 "wait on its semaphore first"));
  CHECK(mentions(complaint_about([](V x, S a, S b) {
                   const Value landed = remote_dma(x, kForward, a);
                   signal(kForward, b);
                   b.wait();
                   x.builder->output(landed + 1);
                   a.wait();
                 }),
                 "no semaphore orders that"));
  CHECK(mentions(
      complaint_about([](V x, S a, S /*b*/) { x.builder->output(remote_dma(x, kForward, a)); }),
      "nothing waits"));
  CHECK(mentions(complaint_about([](V /*x*/, S a, S /*b*/) { a.wait(); }), "wait for ever"));
  CHECK(mentions(
      complaint_about([](V x, S a, S /*b*/) { remote_dma(x, {{{0}, {1}}, {{2}, {1}}}, a); }),
      "twice a target"));

  // One count orders the first of two DMAs only if both come from the same chip.
  const auto first_of_two = [](const Groups& second) {
    return complaint_about([&](V x, S a, S /*b*/) {
      const Value landed = remote_dma(x, kForward, a);
      remote_dma(x, second, a);
      a.wait(1);
      x.builder->output(landed + 1);
      a.wait(1);
    });
  };
  CHECK(first_of_two(kForward) == "nothing was refused");
  CHECK(mentions(first_of_two(kBackward), "may have counted another"));

  // A new sender may use a semaphore once it has heard, through others too, that the wait is over.
  const auto after_signals = [](int hops) {
    return complaint_about([&](V x, S a, S b) {
      remote_dma(x, kForward, a);
      a.wait();
      for (int hop = 0; hop < hops; ++hop) {
        signal(kForward, b);
        b.wait();
      }
      remote_dma(x, kAcross, a);
      a.wait();
    });
  };
  CHECK(mentions(after_signals(0), "may run ahead"));
  CHECK(mentions(after_signals(1), "may run ahead"));
  CHECK(after_signals(2) == "nothing was refused");
}

}  // namespace podemu::test
