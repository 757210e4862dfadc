// Seeded random programs go through every pass, kernel and schedule, and must give exactly what the
// plain interpreter gives. All values are whole numbers, so the order of sums does not matter.

#include <numeric>

#include "ici/slice.h"
#include "reference.h"

namespace podemu::test {
namespace {

class RandomProgram {
 public:
  RandomProgram(uint64_t seed, int chips) : dice_(seed), builder_(chips) {
    for (int i = 0; i < 3; ++i) {
      const Shape shape{DType::S32,
                        i > 0 && dice_.between(0, 1) == 0 ? values_[0].dims() : random_dims()};
      values_.push_back(builder_.parameter(shape));
      OnChips& input = inputs_.emplace_back(chips);
      for (Numbers& numbers : input) numbers = dice_.whole_numbers(shape.elements(), -50, 50);
    }
    while (values_.size() < 25) {
      const Value next = random_op(pick_value());
      if (next.shape.elements() <= 3000 && next.shape.rank() <= 5) values_.push_back(next);
    }
    for (int i = 0; i < 3; ++i) {
      if (dice_.between(0, 2) > 0)
        builder_.update(values_[i], fitted(pick_value(), values_[i].dims()));
      builder_.output(i == 0 ? values_.back() : pick_value());
    }
  }

  const Program& program() const { return builder_.program(); }
  const std::vector<OnChips>& inputs() const { return inputs_; }

 private:
  Dims random_dims() {
    Dims dims(dice_.between(1, 3));
    for (int64_t& size : dims) size = dice_.one_of<int64_t>({1, 2, 3, 4, 4, 6, 8, 17});
    if (dice_.between(0, 40) == 0) dims[0] = 0;
    return dims;
  }

  // Mostly a recent one, so that chains form.
  Value pick_value() {
    const int64_t last = std::ssize(values_) - 1;
    return values_[dice_.between(dice_.between(0, 2) == 0 ? 0 : std::max<int64_t>(0, last - 2),
                                 last)];
  }

  Dims some_dims(int64_t rank) {
    Dims dims = dice_.order(rank);
    dims.resize(dice_.between(0, rank));
    return dims;
  }

  Value scalar() { return sum(values_[0], dim_range(0, values_[0].shape.rank())) % 9; }

  // A value with the given dimensions: another one of them if there is any, or one made from x.
  Value fitted(const Value& x, const Dims& dims) {
    std::vector<Value> alike;
    for (const Value& value : values_) {
      if (value.dims() == dims) alike.push_back(value);
    }
    if (!alike.empty() && dice_.between(0, 4) > 0) return dice_.one_of(alike);
    if (x.shape.elements() == 0 || dims.empty()) return broadcast(scalar(), dims, {});
    return gather(reshape(x, {x.shape.elements()}),
                  builder_.iota({DType::S32, dims}, dice_.between(0, std::ssize(dims) - 1)));
  }

  Function reducer() {
    return dice_.one_of<Function>(
        {Function::Add, Function::Add, Function::Maximum, Function::Xor, Function::Multiply});
  }

  Groups random_groups() {
    const int chips = builder_.chips();
    const int64_t size = std::gcd<int64_t>(chips, dice_.between(1, 12));
    const Dims order = dice_.between(0, 1) == 0 ? dice_.order(chips) : dim_range(0, chips);
    Groups groups(chips / size);
    for (int i = 0; i < chips; ++i) groups[i / size].push_back({static_cast<int32_t>(order[i])});
    return groups;
  }

  Value random_view(const Value& x) {
    const int64_t rank = x.shape.rank();
    switch (dice_.between(0, 3)) {
      case 0:
        return transpose(x, dice_.order(rank));
      case 1:
        return reshape(x, dice_.between(0, 1) == 0 ? Dims{x.shape.elements()}
                                                   : pick(x.dims(), dice_.order(rank)));
      case 2: {
        Dims dims = x.dims();
        const int64_t added = dice_.between(0, rank);
        dims.insert(dims.begin() + added, dice_.between(1, 5));
        return broadcast(x, dims, other_dims(rank + 1, {added}));
      }
      default: {
        Dims starts;
        Dims steps;
        for (const int64_t size : x.dims()) {
          starts.push_back(dice_.between(0, size / 3));
          steps.push_back(dice_.between(1, 4) / 4 + 1);
        }
        return slice(x, starts, x.dims(), steps);
      }
    }
  }

  Value random_movement(const Value& x) {
    if (x.shape.rank() == 0 || x.shape.elements() == 0) return x;
    std::vector<Value> starts;
    Dims window;
    for (const int64_t size : x.dims()) {
      starts.push_back(scalar() + convert(builder_.partition_id(), DType::S32));
      window.push_back(dice_.between(1, size));
    }
    const Value indices = fitted(x, {3}) % 7;
    switch (dice_.between(0, 4)) {
      case 0:
        return concatenate({x, fitted(x, x.dims())}, dice_.between(0, x.shape.rank() - 1));
      case 1:
        return dynamic_slice(x, starts, window);
      case 2:
        return dynamic_update_slice(x, fitted(x, window), starts);
      case 3:
        return gather(x, indices);
      default:
        return scatter_add(x, indices, fitted(x, gather(x, indices).dims()));
    }
  }

  Value random_dot(const Value& x) {
    if (x.shape.elements() > 300) return x;
    const Dims order = dice_.order(x.shape.rank());
    DotDims dims;
    for (const int64_t dim : some_dims(x.shape.rank())) {
      const bool is_batch = dice_.between(0, 2) == 0;
      (is_batch ? dims.left_batch : dims.left_contracted).push_back(order[dim]);
      (is_batch ? dims.right_batch : dims.right_contracted).push_back(dim);
    }
    // Rounding to bf16 comes before the view, so that the product reads through it.
    const DType type = dice_.one_of<DType>({DType::BF16, DType::F32});
    const Value right = transpose(convert(fitted(x, x.dims()) % 8, type), order);
    const DotOptions options{DType::F32, static_cast<Precision>(dice_.between(0, 2))};

    return convert(dot(convert(x % 8, type), right, dims, options), DType::S32);
  }

  Value random_collective(const Value& x) {
    const Groups groups = random_groups();
    const int64_t dim = dice_.between(0, std::max<int64_t>(0, x.shape.rank() - 1));
    const int64_t choice = x.shape.rank() == 0 ? 0 : dice_.between(0, 4);
    if (choice == 0) return all_reduce(x, groups, reducer());
    if (choice == 1) {
      Groups pairs;
      const Dims targets = dice_.order(builder_.chips());
      for (const int64_t source : some_dims(builder_.chips()))
        pairs.push_back({{static_cast<int32_t>(source)}, {static_cast<int32_t>(targets[source])}});
      return permute(x, pairs);
    }
    if (choice == 2 || x.dims()[dim] % std::ssize(groups[0]) != 0)
      return all_gather(x, groups, dim);
    if (choice == 3) return reduce_scatter(x, groups, dim, reducer());
    return all_to_all(x, groups, dim, dice_.between(0, x.shape.rank() - 1));
  }

  Value random_op(const Value& x) {
    const Dims over = dice_.between(0, 1) == 0 || x.shape.rank() == 0 ? some_dims(x.shape.rank())
                                                                      : Dims{x.shape.rank() - 1};
    switch (dice_.between(0, 11)) {
      case 0:
        return convert(convert(x * 3, dice_.one_of<DType>({DType::S8, DType::U16, DType::U32})),
                       DType::S32);
      case 1:
        return select(less(x, fitted(x, x.dims())), x, fitted(x, x.dims()) + 1);
      case 2:
        return reduce(reducer(), x, over) + 1;
      case 3:
        return x - broadcast(reduce(reducer(), x, over) * 2, x.dims(),
                             other_dims(x.shape.rank(), over));
      case 4:
      case 5:
        return random_view(x);
      case 6:
        return random_movement(x);
      case 7:
        return random_dot(x);
      case 8:
      case 9:
        return random_collective(x);
      default:
        return binary(reducer(), x, fitted(x, x.dims()));
    }
  }

  Dice dice_;
  ProgramBuilder builder_;
  std::vector<Value> values_;
  std::vector<OnChips> inputs_;
};

}  // namespace

TEST_CASE("random programs give what the plain interpreter gives") {
  const std::vector<std::string> slices{"1x1x1", "1x1x2", "2x2x1", "3-torus", "2x3-torus"};
  for (int seed = 0; seed < 600; ++seed) {
    const std::string& slice = slices[seed % slices.size()];
    const RandomProgram random(seed, parse_slice(slice).chips());
    const bool agrees = run_on_pod(slice, random.program(), random.inputs()) ==
                        interpret(random.program(), random.inputs());
    CHECK_MESSAGE(agrees, "seed ", seed);
  }
}

}  // namespace podemu::test
