#include "runtime/compile/lone_program.h"

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "chip/host_buffer.h"
#include "chip/runs.h"
#include "ici/slice.h"
#include "runtime/compile/passes.h"

namespace podemu {
namespace {

// A program with the addresses of all its steps' operands, so that running it again costs little.
class BoundProgram {
 public:
  BoundProgram(const Executable& program, Inputs parameters, Outputs results, std::byte* scratch,
               const std::byte* chip)
      : program_(program) {
    const auto address = [&](const Buffer& buffer) -> const std::byte* {
      switch (buffer.home) {
        case Buffer::Home::Parameter:
          return parameters[buffer.place];
        case Buffer::Home::Result:
          return results[buffer.place];
        case Buffer::Home::Constant:
          return program.constants[buffer.place].data.data();
        case Buffer::Home::PartitionId:
          return chip;
        case Buffer::Home::Scratch:
          return scratch + buffer.place;
        default:
          bug("nothing travels in a lone program");
      }
    };
    for (const Step& step : program.steps) {
      for (const std::vector<int>* buffers : {&step.inputs, &step.outputs}) {
        for (const int buffer : *buffers)
          operands_.push_back(const_cast<std::byte*>(address(program.buffers[buffer])));
      }
    }
  }

  void run(Workers& workers) const {
    Outputs rest = operands_;
    for (const Step& step : program_.steps) {
      step.kernel->run(rest.first(step.inputs.size()),
                       rest.subspan(step.inputs.size(), step.outputs.size()), workers);
      rest = rest.subspan(step.inputs.size() + step.outputs.size());
    }
  }

 private:
  const Executable& program_;
  std::vector<std::byte*> operands_;
};

class NestedKernel : public Kernel {
 public:
  explicit NestedKernel(std::vector<std::shared_ptr<const Executable>> programs)
      : programs_(std::move(programs)) {}

  // The timeline prices the programs themselves.
  Work work(const Hardware& /*hardware*/) const override { return {}; }

  void prepare() const override {
    for (const auto& program : programs_) {
      for (const Step& step : program->steps) step.kernel->prepare();
    }
  }

  Bytes host_scratch() const override {
    Bytes most;
    for (const auto& program : programs_) {
      for (const Step& step : program->steps) most = std::max(most, step.kernel->host_scratch());
    }
    return most;
  }

 protected:
  std::vector<std::shared_ptr<const Executable>> programs_;
};

// After each task the pool looks for messages, which takes longer than a tiny kernel does.
class MostlyAlone final : public Workers {
 public:
  explicit MostlyAlone(Workers& pool) : pool_(pool) {}

  int threads() const override { return pool_.threads(); }
  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override {
    constexpr int kTasksBetweenLooks = 16;
    if (count == 1 && ++alone_ < kTasksBetweenLooks) return task(0);
    alone_ = 0;
    pool_.parallel_for(count, task);
  }

 private:
  Workers& pool_;
  int alone_ = 0;
};

class LoopKernel final : public NestedKernel {
 public:
  using NestedKernel::NestedKernel;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    const Executable& body = *programs_[0];
    std::vector<const std::byte*> parameters(inputs.begin(), inputs.end());
    for (size_t i = 0; i < body.results.size(); ++i) {
      copy_unless_in_place(outputs[i], inputs[i], body.results[i].bytes(), workers);
      parameters[i] = outputs[i];
    }
    const BoundProgram bound(body, parameters, {}, outputs.back(), inputs.back());
    for (MostlyAlone own(workers); *outputs[0] != std::byte{0};) bound.run(own);
  }

  bool can_overwrite(size_t input, size_t output) const override {
    return input == output && output < programs_[0]->results.size();
  }
};

class BranchKernel final : public NestedKernel {
 public:
  using NestedKernel::NestedKernel;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    const auto index = std::min<uint64_t>(index_at(inputs[0], 0), programs_.size() - 1);
    BoundProgram(*programs_[index], inputs.subspan(1), outputs, outputs.back(), inputs.back())
        .run(workers);
  }
};

// Only what those nodes need, in time that does not depend on the rest.
Program part_for(const Program& program, const std::vector<int>& nodes) {
  std::map<int, int> renamed;
  for (std::vector<int> open = nodes; !open.empty();) {
    const int node = open.back();
    open.pop_back();
    if (!renamed.try_emplace(node).second) continue;
    open.append_range(program.nodes[node].operands);
    if (node + 1 < std::ssize(program.nodes) &&
        std::holds_alternative<op::OtherResult>(program.nodes[node + 1].op))
      open.push_back(node + 1);
  }
  Program part;
  for (auto& [node, number] : renamed) {
    number = static_cast<int>(part.nodes.size());
    for (int& operand : part.nodes.emplace_back(program.nodes[node]).operands)
      operand = renamed[operand];
  }
  for (const int node : nodes) part.results.push_back({renamed[node], std::nullopt});
  return part;
}

}  // namespace

std::shared_ptr<const Executable> compile_alone(const Program& program, Precision precision) {
  static const Topology kOneChip = parse_slice("1x1x1");
  auto executable = std::make_shared<Executable>(lower(simplify(program), kOneChip, precision));
  plan_buffers(*executable);
  return executable;
}

std::shared_ptr<Kernel> loop_kernel(std::shared_ptr<const Executable> body) {
  return std::make_shared<LoopKernel>(std::vector{std::move(body)});
}

std::shared_ptr<Kernel> branch_kernel(std::vector<std::shared_ptr<const Executable>> programs) {
  return std::make_shared<BranchKernel>(std::move(programs));
}

Evaluator::Evaluator(const Program& program, const std::vector<int>& nodes)
    : executable_(compile_alone(part_for(program, nodes), Precision::Default)) {}

std::vector<Tensor> Evaluator::on(ChipId chip) const {
  std::vector<Tensor> tensors;
  std::vector<std::byte*> results;
  tensors.reserve(executable_->results.size());
  results.reserve(executable_->results.size());
  for (const Shape& shape : executable_->results) {
    tensors.push_back({shape, std::vector<std::byte>(shape.bytes().count)});
    results.push_back(tensors.back().data.data());
  }
  const HostBuffer scratch(executable_->scratch_size);
  Workers caller;
  BoundProgram(*executable_, {}, results, scratch.data(),
               reinterpret_cast<const std::byte*>(&chip.value))
      .run(caller);
  return tensors;
}

}  // namespace podemu
