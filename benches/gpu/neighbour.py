"""ResNet-18 as one CUDA graph, 200 times a second. Its input and output are those of neighbour.cu."""

import select
import sys
import time

import torch
import torchvision

PERIOD_NS = 5_000_000

torch.set_grad_enabled(False)
model = torchvision.models.resnet18().eval().half().cuda()
image = torch.randn(1, 3, 224, 224, device="cuda", dtype=torch.half)
with torch.cuda.stream(torch.cuda.Stream()):
    for _ in range(3):
        model(image)
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    model(image)
print("at work", flush=True)

cycles, due = [], time.monotonic_ns()
while not select.select([sys.stdin], [], [], max(due - time.monotonic_ns(), 0) / 1e9)[0]:
    began = time.monotonic_ns()
    graph.replay()
    torch.cuda.synchronize()
    done = time.monotonic_ns()
    cycles.append((done, done - began))
    due = max(due + PERIOD_NS, done)
for end, length in cycles:
    print(end, length)
