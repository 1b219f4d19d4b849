//! Compiles the shim (`shim/`), the library that `gpulat watch` puts inside a program.
//!
//! It is always optimised, whatever the profile: it runs in the user's launch calls.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));

    // The shim depends on a library of this name. gpulat writes the real driver's path over it.
    let placeholder = format!("<driver{}>", "-".repeat(503));
    println!("cargo::rustc-env=SHIM_PLACEHOLDER={placeholder}");
    let (source, empty) = (folder.join("empty.rs"), folder.join("libempty.so"));
    let nothing = "#![no_std] #[panic_handler] fn f(_: &core::panic::PanicInfo) -> ! { loop {} }";
    std::fs::write(&source, nothing).expect("OUT_DIR can be written");
    compile(&source, &empty, &[&format!("-Wl,-soname,{placeholder}")]);

    let empty = empty.to_str().expect("OUT_DIR is Unicode");
    // `src/os/shim/bridges.rs` explains this library and the run paths.
    let bridge = ["-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN", empty];
    compile(&source, &folder.join("bridge.so"), &bridge);

    let link = [
        "-Wl,-soname,libcuda.so.1",
        // The driver keeps the addresses of our functions, and our threads' keys outlive dlclose.
        "-Wl,-z,nodelete,-Bsymbolic,--no-as-needed",
        "-Wl,--enable-new-dtags,-rpath,$ORIGIN/bridges",
        empty,
    ];
    compile(Path::new("shim/lib.rs"), &folder.join("shim.so"), &link);
}

fn compile(source: &Path, library: &Path, link_arguments: &[&str]) {
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name=shim", "--cap-lints=allow"]);
    rustc.arg("--target").arg(env::var_os("TARGET").expect("cargo sets TARGET"));
    rustc.args(["-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=symbols"]);
    // Debuggers and `pthread_cancel` must be able to walk through our frames.
    rustc.arg("-Cforce-unwind-tables");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(link_arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let status = rustc.arg(source).arg("-o").arg(library).status().expect("rustc can be run");
    assert!(status.success(), "{} could not be compiled", source.display());
}
