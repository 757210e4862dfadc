#include "runtime/hlo/ops/window.h"

#include <algorithm>
#include <ranges>

namespace podemu::hlo {

// {size=3x3 stride=2x1 pad=0_1x1_1 lhs_dilate=2x1}
std::vector<Slide> read_window(const Site& site, int64_t rank) {
  const Attributes fields = Attributes::within(site.attributes()["window"]);
  std::vector<Slide> window(rank);
  const auto read = [&](std::string_view field, auto set) {
    if (!fields.has(field)) return;
    Scanner in(fields[field]);
    for (Slide& slide : window) {
      if (&slide != window.data()) in.expect("x");
      set(slide, in);
    }
    in.expect_end();
  };
  read("size", [](Slide& slide, Scanner& in) { slide.size = in.integer(); });
  read("stride", [](Slide& slide, Scanner& in) { slide.stride = in.integer(); });
  read("rhs_dilate", [](Slide& slide, Scanner& in) { slide.dilation = in.integer(); });
  read("lhs_dilate", [](Slide& slide, Scanner& in) { slide.padding.interior = in.integer() - 1; });
  read("rhs_reversal", [](Slide& slide, Scanner& in) { slide.is_reversed = in.integer() != 0; });
  read("pad", [](Slide& slide, Scanner& in) {
    slide.padding.low = in.integer();
    in.expect("_");
    slide.padding.high = in.integer();
  });
  for (const Slide& slide : window) {
    const auto [least, most] = std::minmax({slide.size, slide.stride, slide.dilation});
    if (least < 1 || most > INT32_MAX)
      throw BadInput("a window's sizes, strides and dilations go from 1 to 2^31 - 1");
  }
  return window;
}

std::vector<Padding> paddings_of(const std::vector<Slide>& window) {
  return window | std::views::transform(&Slide::padding) | std::ranges::to<std::vector>();
}

}  // namespace podemu::hlo
