//! Safe handles on the CUDA driver and cuBLAS, both loaded at run time.

mod api;
mod cublas;
mod error;
mod gpu;
mod graph;
pub mod green;
mod kernels;
mod memory;
mod stream;

pub use cublas::Cublas;
pub use error::{CudaError, CudaResult};
pub use gpu::{Driver, Gpu};
pub use graph::{Graph, GraphPlan};
pub use kernels::{BulkKernel, Kernels, Mailbox, Operands, Sgemv, Stamps};
pub use memory::{DeviceMemory, DevicePtr, HostMemory};
pub use stream::{Marker, Stream};
