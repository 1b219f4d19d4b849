//! Why a command could not do its job.

use serde::{Deserialize, Serialize};

/// The discriminant is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Budget = 1,
    Input = 2,
    Gpu = 3,
    Output = 4,
}

/// The message says what happened, and then what to do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn budget(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Budget, message: message.into() }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Input, message: message.into() }
    }

    pub fn gpu(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Gpu, message: message.into() }
    }

    pub fn output(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Output, message: message.into() }
    }
}
