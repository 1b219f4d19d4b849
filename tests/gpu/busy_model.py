"""An eager ResNet-50 that keeps the GPU busy, for $SECS seconds. With a file as its argument, it
then has PyTorch's profiler, which uses CUPTI, write each kernel's nanoseconds for one cycle there.
With $BATCH at 1, the host sets the pace instead."""

import json
import os
import sys
import time

import torch
import torchvision

PROFILED = 20

torch.set_grad_enabled(False)
model = torchvision.models.resnet50().cuda().eval()
pictures = torch.randn(int(os.environ.get("BATCH", 64)), 3, 224, 224, device="cuda")
model(pictures).argmax(1).cpu()
end = time.monotonic() + float(os.environ.get("SECS", 12))
while time.monotonic() < end:
    model(pictures).argmax(1).cpu()
if len(sys.argv) > 1:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED):
            model(pictures).argmax(1).cpu()
    kernels = [event for event in profile.key_averages() if event.device_type.name == "CUDA"]
    with open(sys.argv[1], "w") as file:
        json.dump([{"name": kernel.key, "launches": kernel.count / PROFILED,
                    "time_ns": kernel.device_time_total * 1000 / PROFILED} for kernel in kernels], file)
