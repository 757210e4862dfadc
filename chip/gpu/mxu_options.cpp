#include "chip/gpu/mxu_options.h"

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

MxuDevice parse_mxu_device(std::string_view text) {
  const std::string name = lowercase(text);
  if (name == "cpu") return MxuDevice::Cpu;
  if (name == "cuda") return MxuDevice::Cuda;
  throw BadInput("'{}' is not a place for the MXU; use cpu or cuda", excerpt(text));
}

void GpuUse::add(const GpuUse& other, int sign) {
  products += other.products * sign;
  streamed_arrays += other.streamed_arrays * sign;
  uploaded += other.uploaded * sign;
  downloaded += other.downloaded * sign;
  wait_seconds += other.wait_seconds * sign;
}

}  // namespace podemu
