"""Profiles a small PyTorch loop into FOLDER: once with a synchronize in each step, once without."""

import sys
import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 16)).cuda()
batch = torch.randn(32, 256, device="cuda")
activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
for name, waits in (("torch-sync", True), ("torch-free", False)):
    with torch.no_grad(), torch.profiler.profile(activities=activities) as profile:
        model(batch)
        end = time.monotonic() + 2.5
        while time.monotonic() < end:
            model(batch)
            if waits:
                torch.cuda.synchronize()
            time.sleep(0.0005)
    profile.export_chrome_trace(f"{sys.argv[1]}/{name}.json.gz")
