"""A kernel for Triton, which reads its source from a file."""

import triton
import triton.language as tl


@triton.jit
def add_one(value):  # type: ignore[no-untyped-def]  # Triton gives annotations a meaning.
    tl.store(value, tl.load(value) + 1)
