"""From OpenCL C to typed instructions, by way of clang's unoptimised LLVM IR."""
