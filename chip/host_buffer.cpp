#include "chip/host_buffer.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/errors.h"

namespace podemu {

void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, static_cast<int>((kMiB * 32).count));
  mallopt(M_TRIM_THRESHOLD, static_cast<int>((kMiB * 256).count));
}

HostBuffer::HostBuffer(Bytes size) : size_(size) {
  constexpr Bytes kHugePage = kMiB * 2;
  const bool huge = size >= kHugePage;
  const int64_t alignment = huge ? kHugePage.count : kBufferAlignment;
  const int64_t padded = round_up(std::max<int64_t>(size.count, 1), alignment);
  data_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, padded)));
  if (!data_) {
    throw JobFailure("the host refused {} of memory; use a smaller job or `podemu predict`",
                     to_string(size));
  }
  // Only whole huge pages are advised, so that the padding takes no memory.
  if (huge) madvise(data_.get(), size.count / alignment * alignment, MADV_HUGEPAGE);
}

}  // namespace podemu
