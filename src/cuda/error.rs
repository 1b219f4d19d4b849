//! What the driver can answer, and what the user can do about it.

use std::path::Path;

use crate::model::Failure;

pub type CudaResult<T> = Result<T, CudaError>;

/// Plain data, so that the timed loop can return one without allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaError {
    pub call: &'static str,
    pub code: u32,
}

impl CudaError {
    pub(super) const NO_DEVICE: u32 = 100;
    pub(super) const NOT_READY: u32 = 600;

    fn advice(self) -> &'static str {
        if self.call.starts_with("cublas") {
            return "cuBLAS failed. It may not match this driver, or lack memory; \
                    --kernel builtin works without it";
        }
        match self.code {
            2 => "the GPU is out of memory. Close another GPU program, or try a smaller --size",
            34 => {
                "the CUDA library that was found is the toolkit's stub, not the driver. \
                 Remove the stubs folder from LD_LIBRARY_PATH"
            }
            35 | 222 => "the NVIDIA driver is too old. Install CUDA 11.4 (JetPack 5) or later",
            46 => {
                "the GPU is taken by a process in exclusive mode. End that process, or choose \
                 another GPU with --device"
            }
            Self::NO_DEVICE => {
                "the driver found no GPU. Check CUDA_VISIBLE_DEVICES; start a container with \
                 --runtime nvidia or --gpus all"
            }
            221 | 223 => {
                "the driver's PTX compiler is missing or disabled. Make \
                 libnvidia-ptxjitcompiler.so.1 visible (slim containers leave it out), and unset \
                 CUDA_DISABLE_PTX_JIT"
            }
            801 => "this GPU or its driver does not support that",
            803 | 804 => {
                "the CUDA library does not match the kernel driver. After a driver update, reboot"
            }
            805..=810 => {
                "the MPS server refused or ended this client. Read its log, or unset \
                 CUDA_MPS_PIPE_DIRECTORY"
            }
            _ => "the GPU or its driver failed. `sudo dmesg | tail` may say why; then try again",
        }
    }
}

impl From<CudaError> for Failure {
    fn from(error: CudaError) -> Self {
        Self::gpu(format!("{} ({} returned {})", error.advice(), error.call, error.code))
    }
}

pub fn no_driver() -> Failure {
    Failure::gpu(
        "no NVIDIA driver was found (libcuda.so.1). Install it, or start the container with \
         --runtime nvidia. To look around without a GPU, add --demo",
    )
}

pub fn old_driver(missing: &str) -> Failure {
    Failure::gpu(format!(
        "the NVIDIA driver is too old: it lacks {missing}. Install CUDA 11.4 (JetPack 5) or later"
    ))
}

/// The files through which CUDA reaches a GPU, and the group that may open each.
const DEVICE_FILES: [(&str, &str); 5] = [
    ("/dev/nvmap", "video"),
    ("/dev/nvhost-ctrl-gpu", "video"),
    ("/dev/nvgpu/igpu0/ctrl", "video"),
    ("/dev/nvidiactl", "video"),
    ("/dev/dri/renderD128", "render"),
];

/// A driver that may not open its device files answers as if there were no GPU.
pub fn failed_start(error: CudaError, is_denied: impl Fn(&Path) -> bool) -> Failure {
    let looks_absent = matches!(error.code, CudaError::NO_DEVICE | 304 | 801 | 999);
    match DEVICE_FILES.iter().find(|(file, _)| looks_absent && is_denied(Path::new(file))) {
        Some((file, group)) => Failure::gpu(format!(
            "this user may not open {file}, which needs the {group} group. Run \
             `sudo usermod -aG video,render $USER` and log in again ({} returned {})",
            error.call, error.code
        )),
        None => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_device_file_explains_a_missing_gpu() {
        let error = CudaError { call: "cuInit", code: 801 };
        let message = failed_start(error, |file| file.starts_with("/dev/dri")).message;
        assert!(message.contains("render group") && message.contains("usermod"), "{message}");
        assert!(!failed_start(error, |_| false).message.contains("usermod"));
    }

    #[test]
    fn a_stub_is_not_blamed_on_permissions() {
        let message = failed_start(CudaError { call: "cuInit", code: 34 }, |_| true).message;
        assert!(message.contains("stub"), "{message}");
    }
}
