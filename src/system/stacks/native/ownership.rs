//! Tells the user's native code from that of libraries, by where it is installed and by its name.

const LIBRARY_FOLDERS: [&str; 7] = [
    "/usr/lib",
    "/lib",
    "/usr/local/cuda",
    "/usr/local/lib/python",
    "/opt/ros/",
    "/opt/nvidia/",
    "/nix/",
];
const LIBRARY_PARTS: [&str; 6] =
    ["/site-packages/", "/dist-packages/", "/lib-dynload/", "conda", "mamba", "/libtorch/"];
/// These are libraries wherever they lie. The shim is one of them.
const LIBRARY_FILES: [&str; 14] = [
    "python",
    "libpython",
    "libcuda",
    "libcublas",
    "libcudnn",
    "libnv",
    "libgxf_",
    "libholoscan_",
    "libtorch",
    "libc10",
    "libopencv",
    "libonnxruntime",
    "libstdc++",
    "libgcc",
];
/// Headers and crates are compiled into the user's binary, and so is the CUDA runtime.
const LIBRARY_SOURCES: [&str; 7] = [
    "/usr/include/",
    "/include/c++/",
    "/usr/lib/",
    "/usr/local/cuda",
    "/opt/ros/",
    "/rustc/",
    "/.cargo/",
];
const LIBRARY_NAMES: [&str; 11] = [
    "std::",
    "core::",
    "alloc::",
    "<std::",
    "<core::",
    "<alloc::",
    "__",
    "_start",
    "libcudart_",
    "Eigen::",
    "boost::",
];

pub fn is_own_binary(path: &str, is_the_program: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let installed = LIBRARY_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || LIBRARY_PARTS.iter().any(|part| path.contains(part));
    !LIBRARY_FILES.iter().any(|start| name.starts_with(start)) && (is_the_program || !installed)
}

/// For a function in one of the user's binaries.
pub fn is_own_function(name: Option<&str>, source: Option<&str>) -> bool {
    let name = name.unwrap_or_default();
    let is_cuda_runtime =
        name.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    !is_cuda_runtime
        && !LIBRARY_NAMES.iter().any(|start| name.starts_with(start))
        && !source.is_some_and(|file| LIBRARY_SOURCES.iter().any(|part| file.contains(part)))
}
