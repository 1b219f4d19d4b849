//! Profiler traces: Nsight Systems and PyTorch.
