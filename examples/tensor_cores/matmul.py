"""A product of matrices in Triton. It needs PyTorch, Triton and an NVIDIA GPU."""

import numpy as np
import torch
import triton
import triton.language as tl

BLOCK = 64


@triton.jit
def matmul(left, right, output, rows, columns, terms, block: tl.constexpr):
    y = tl.program_id(0) * block + tl.arange(0, block)[:, None]
    x = tl.program_id(1) * block + tl.arange(0, block)[None, :]
    sums = tl.zeros((block, block), tl.float32)
    for first in range(0, terms, block):
        k = first + tl.arange(0, block)
        a = tl.load(left + y * terms + k[None, :], (y < rows) & (k[None, :] < terms), 0)
        b = tl.load(right + k[:, None] * columns + x, (k[:, None] < terms) & (x < columns), 0)
        sums = tl.dot(a, b, sums)
    tl.store(output + y * columns + x, sums.to(output.dtype.element_ty), (y < rows) & (x < columns))


def multiply(left, right):
    """The product of two NumPy matrices of f16 or of bf16."""
    dtype = torch.float16 if left.dtype == np.float16 else torch.bfloat16
    a, b = (torch.tensor(each.view(np.int16), device="cuda").view(dtype) for each in (left, right))
    (rows, terms), columns = left.shape, right.shape[1]
    output = torch.empty((rows, columns), dtype=dtype, device="cuda")
    matmul[triton.cdiv(rows, BLOCK), triton.cdiv(columns, BLOCK)](a, b, output, rows, columns, terms, BLOCK)
    return output.view(torch.int16).cpu().numpy().view(left.dtype)
