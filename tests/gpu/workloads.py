"""A short piece of work in one framework, which prints a digest of its results.

Usage: workloads.py eager|graph|compile|cupy|jax.
"""

import hashlib
import sys

STEPS = 120


def resnet(as_graph):
    """Returns a function that runs ResNet-18 on one picture, and leaves the result on the GPU."""
    import torch
    import torchvision

    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    model = torchvision.models.resnet18().cuda().eval()
    picture = torch.randn(1, 3, 224, 224, device="cuda")
    if not as_graph:
        return lambda: model(picture)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            model(picture)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        result = model(picture)

    def replay(alive=(model, picture)):
        graph.replay()
        return result

    return replay


def torch_steps(infer):
    return (infer().cpu().numpy() for _ in range(STEPS))


def compiled():
    import torch

    values = torch.linspace(0, 1, 4096, device="cuda")
    function = torch.compile(lambda x: (x.sin() * 2 + 1).relu().cumsum(0).tanh())
    return torch_steps(lambda: function(values))


def with_cupy():
    import cupy

    matrix = cupy.arange(4096, dtype="float32").reshape(64, 64) / 4096
    return ((cupy.tanh(matrix @ matrix) + step).sum(axis=0).get() for step in range(STEPS))


def with_jax():
    import jax
    import numpy

    assert jax.default_backend() == "gpu"
    values = jax.numpy.arange(4096.0).reshape(64, 64) / 4096
    function = jax.jit(lambda x, step: jax.numpy.sort(jax.numpy.tanh(x + step)).max(axis=0))
    return (numpy.asarray(function(values, step / 100)) for step in range(STEPS))


WORKLOADS = {"eager": lambda: torch_steps(resnet(False)), "graph": lambda: torch_steps(resnet(True)),
             "compile": compiled, "cupy": with_cupy, "jax": with_jax}

if __name__ == "__main__":
    print(hashlib.sha256(b"".join(result.tobytes() for result in WORKLOADS[sys.argv[1]]())).hexdigest())
