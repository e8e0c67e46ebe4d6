"""Calls the tuned kernel on PyTorch's tensors, at a size that it was not tuned for."""

import torch

import cuprobe

transpose = cuprobe.load("tuned.json", "transpose")
matrix = torch.randn(3000, 777, device="cuda")
out = torch.empty(777, 3000, device="cuda")
transpose(out, matrix, 3000, 777)
print("right" if torch.equal(out, matrix.T) else "wrong")
