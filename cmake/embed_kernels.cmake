# Writes the file `image` into the C++ file `source`.
file(READ ${image} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
file(WRITE ${source} "#include \"chip/gpu/cuda/kernels.h\"
const void* podemu::cuda_kernel_image() {
  alignas(16) static const unsigned char kImage[] = {${bytes}};
  return kImage;
}
")
