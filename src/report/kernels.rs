//! The GPU work that a finding blames, and its words.

use std::sync::Arc;

use serde::Serialize;

use crate::model::gpu_work::GRAPH;
use crate::model::text::printable;

/// Said wherever a graph stands among kernels.
pub const ABOUT_GRAPHS: &str = "A graph counts as one, since its kernels cannot be timed apart";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BlamedKernel {
    pub name: Arc<str>,
    /// The name of the thread that launched it.
    pub thread: Option<Arc<str>>,
    /// Its part of the finding's lost time.
    pub share: f64,
}

/// "`nms_kernel`", or "a CUDA graph".
pub fn in_words(name: &str) -> String {
    if name == GRAPH { format!("a {GRAPH}") } else { format!("`{}`", printable(name)) }
}
