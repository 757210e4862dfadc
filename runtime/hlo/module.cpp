#include "runtime/hlo/module.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/files.h"
#include "base/text.h"

namespace podemu::hlo {
namespace {

constexpr Bytes kLargestFile = kMiB * 512;
constexpr size_t kMostDimensions = 32;
constexpr size_t kMostAttributes = 64;

// The attributes that name computations, in the order of Instruction::callees.
constexpr std::array<std::string_view, 9> kCallers{"to_apply",
                                                   "calls",
                                                   "condition",
                                                   "body",
                                                   "select",
                                                   "scatter",
                                                   "true_computation",
                                                   "false_computation",
                                                   "branch_computations"};

std::string file_name(std::string_view path) { return excerpt(path.substr(path.rfind('/') + 1)); }

using Numbers = std::unordered_map<std::string_view, int>;

int number_in(const Numbers& numbers, std::string_view name, std::string_view kind) {
  const auto found = numbers.find(name);
  if (found == numbers.end())
    throw BadInput("no {} called '{}' comes before it", kind, excerpt(name));
  return found->second;
}

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), in_(*module.text) {}

  void parse() try {
    if (!in_.accept_word("HloModule")) refuse_other_text();
    module_.name = in_.word();
    module_.attributes = attributes();
    module_.replicas = module_.attributes.integer("replica_count", 1);
    module_.partitions = module_.attributes.integer("num_partitions", 1);
    if (std::min(module_.replicas, module_.partitions) != 1)
      throw BadInput("it needs one replica or one partition, and has {} and {}", module_.replicas,
                     module_.partitions);
    sources();
    std::optional<int> entry;
    do {
      if (in_.accept_word("ENTRY")) entry = module_.computations.size();
      computation();
    } while (!in_.is_at_end());
    // XLA takes the last one, but a file that is cut between two would then pass for whole.
    if (!entry) throw BadInput("no computation is marked ENTRY; is the text cut short?");
    module_.entry = *entry;
  } catch (const BadInput& error) {
    throw PlacedError("{}, line {}: {}", module_.file, line(), error.what());
  }

 private:
  void refuse_other_text() {
    if (!in_.accept_word("module") && !in_.accept("#loc"))
      in_.fail("'HloModule', as in XLA's HLO text,");
    throw BadInput("this is StableHLO; write lowered.as_text(\"hlo\") instead");
  }

  int line() {
    const std::string_view text = *module_.text;
    line_ += static_cast<int>(
        std::ranges::count(text.substr(counted_, in_.position() - counted_), '\n'));
    counted_ = in_.position();
    return line_;
  }

  Attributes attributes() {
    Attributes found;
    while (in_.accept(",")) {
      const std::string_view name = in_.word();
      in_.expect("=");
      const std::string_view value = in_.until(",\n");
      if (found.all.size() == kMostAttributes)
        throw BadInput("it has more than {} attributes", kMostAttributes);
      found.all.emplace_back(name, value);
    }
    return found;
  }

  // The tables that lead from an instruction's stack frame to a line of Python.
  void sources() {
    std::map<std::string_view, std::map<int64_t, std::string_view>> tables;
    for (const std::string_view table :
         {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
      if (!in_.accept_word(table)) continue;
      while (in_.peek() >= '0' && in_.peek() <= '9') {
        const int64_t number = in_.integer();
        tables[table][number] = in_.until("\n");
      }
    }
    // Each is read once, however many rows refer to it.
    std::map<int64_t, std::string> files;
    std::map<int64_t, std::string> places;
    for (const auto& [number, name] : tables["FileNames"])
      files[number] = file_name(Scanner(name).quoted());
    for (const auto& [number, row] : tables["FileLocations"]) {
      const Attributes place = Attributes::within(row);
      places[number] =
          fmt::format("{}:{}", files[place.integer("file_name_id", 0)], place.integer("line", 0));
    }
    for (const auto& [number, row] : tables["StackFrames"])
      module_.sources[number] = places[Attributes::within(row).integer("file_location_id", 0)];
  }

  void add_array(Type& type) {
    const std::string_view element = in_.word();
    Type::Array array{{dtype_named(element).value_or(DType::U8)}};
    in_.each("[]", [&] {
      if (in_.accept("<=")) type.unsupported = "dynamic shapes";
      array.shape.dims.push_back(in_.integer());
      if (array.shape.dims.back() < 0 || array.shape.dims.size() > kMostDimensions)
        throw BadInput("a shape has up to {} sizes, none of them negative", kMostDimensions);
    });
    if (in_.is_next('{')) {
      in_.expect("{");
      while (in_.peek() != '}' && in_.peek() != ':') {
        array.minor_to_major.push_back(in_.integer());
        in_.accept(",");
      }
      in_.until("");
      in_.expect("}");
    }
    if (element == "token") return;
    if (!dtype_named(element)) type.unsupported = element;
    require_sane(array.shape);
    type.arrays.push_back(std::move(array));
  }

  void add_type(Type& type, int depth) {
    if (in_.peek() != '(') return add_array(type);
    if (depth == kDeepestNesting)
      throw BadInput("tuples are nested more than {} deep", kDeepestNesting);
    in_.each("()", [&] {
      add_type(type, depth + 1);
      if (depth == 0) type.element_ends.push_back(static_cast<int>(type.arrays.size()));
    });
  }

  // Older dumps write its type before it.
  int operand(const Numbers& numbers) {
    Scanner ahead = in_;
    if (ahead.peek() == '(' || (ahead.word(), ahead.is_next('['))) {
      Type unused;
      add_type(unused, 0);
    }
    return number_in(numbers, in_.word(), "instruction");
  }

  Instruction instruction(const Numbers& numbers) {
    Instruction it{.name = in_.word(), .line = line()};
    in_.expect("=");
    add_type(it.type, 0);
    it.opcode = in_.word();
    if (it.opcode == "constant" || it.opcode == "parameter") {
      in_.expect("(");
      it.literal = in_.until("");
      in_.expect(")");
    } else {
      in_.each("()", [&] { it.operands.push_back(operand(numbers)); });
    }
    it.attributes = attributes();
    for (const std::string_view caller : kCallers) {
      if (!it.attributes.has(caller)) continue;
      Scanner names(it.attributes[caller]);
      const auto add = [&] {
        it.callees.push_back(number_in(computations_, names.word(), "computation"));
      };
      names.peek() == '{' ? names.each("{}", add) : add();
    }
    return it;
  }

  void computation() {
    const std::string_view name = in_.word();
    if (in_.accept("(")) {
      in_.until("");
      in_.expect(")");
      in_.expect("->");
      Type unused;
      add_type(unused, 0);
    }
    in_.expect("{");
    Computation computation{name};
    Numbers numbers;
    std::optional<int> root;
    std::map<int64_t, int> parameters;
    do {
      const int number = static_cast<int>(computation.instructions.size());
      if (in_.accept_word("ROOT")) root = number;
      const Instruction& it = computation.instructions.emplace_back(instruction(numbers));
      if (!numbers.emplace(it.name, number).second)
        throw BadInput("two instructions are called '{}'", excerpt(it.name));
      if (it.opcode == "parameter" &&
          !parameters.emplace(Scanner(it.literal).integer(), number).second)
        throw BadInput("two parameters have the number {}", excerpt(it.literal));
    } while (!in_.accept("}"));
    attributes();
    computation.root = root.value_or(computation.instructions.size() - 1);
    for (const auto& [number, place] : parameters) {
      if (number != std::ssize(computation.parameters))
        throw BadInput("'{}' has no parameter {}", excerpt(name), computation.parameters.size());
      computation.parameters.push_back(place);
    }
    computations_[name] = static_cast<int>(module_.computations.size());
    module_.computations.push_back(std::move(computation));
  }

  Module& module_;
  Scanner in_;
  Numbers computations_;
  int line_ = 1;
  size_t counted_ = 0;
};

}  // namespace

int Computation::past_copies(int instruction) const {
  for (int copies = 0; copies < kDeepestNesting; ++copies) {
    const Instruction& it = instructions[instruction];
    if (it.opcode != "copy" || it.operands.size() != 1) break;
    instruction = it.operands[0];
  }
  return instruction;
}

Module Module::read(const std::filesystem::path& file) {
  return parse(read_text_file(file, kLargestFile), file.string());
}

Module Module::parse(std::string text, std::string file) {
  Module module{std::move(file), std::make_shared<const std::string>(std::move(text))};
  Parser(module).parse();
  return module;
}

std::optional<Dims> devices_by_chip(const std::vector<ChipId>& device_chips) {
  Dims devices(device_chips.size(), -1);
  for (const auto [device, chip] : std::views::enumerate(device_chips)) {
    if (chip.value < 0 || chip.value >= std::ssize(devices) || devices[chip.value] >= 0)
      return std::nullopt;
    devices[chip.value] = device;
  }
  return devices;
}

void Module::place_devices(std::vector<ChipId> places) {
  if (chips() == 1) return;  // Every chip runs a copy.
  if (std::ssize(places) != chips() || !devices_by_chip(places)) {
    throw BadInput("{} is for {} devices, which must be the chips from 0 to {}, each once", file,
                   chips(), chips() - 1);
  }
  device_chips = std::move(places);
}

std::string Module::label_of(const Instruction& instruction) const {
  constexpr size_t kLongestName = 100;
  const Attributes metadata = Attributes::within(instruction.attributes["metadata"]);
  std::string_view called = metadata.has("op_name") ? metadata.quoted("op_name") : instruction.name;
  called.remove_prefix(called.size() - std::min(called.size(), kLongestName));
  std::string source = fmt::format("HLO line {}", instruction.line);
  if (const auto frame = sources.find(metadata.integer("stack_frame_id", 0));
      frame != sources.end()) {
    source = frame->second;
  } else if (metadata.has("source_file")) {
    source = fmt::format("{}:{}", file_name(metadata.quoted("source_file")),
                         metadata.integer("source_line", 0));
  }
  std::string label = fmt::format("{} ({})", in_ascii(std::string(called)), source);
  std::erase(label, '\\');
  return label;
}

std::string Module::place_of(const Instruction& instruction) const {
  return fmt::format("{}, line {}, {} '{}'", file, instruction.line, excerpt(instruction.opcode),
                     excerpt(instruction.name));
}

}  // namespace podemu::hlo
