use schemars::JsonSchema;
use serde::Serialize;

use crate::runtime;

/// A request that failed as a whole.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Failure {
    /// What is wrong, for a person.
    pub error: String,
    /// What is wrong, for a program, such as INVALID_PARAMETER.
    pub code: &'static str,
    pub status: u16,
}

impl Failure {
    pub fn new(status: u16, code: &'static str, error: impl ToString) -> Self {
        Self { error: error.to_string(), code, status }
    }

    pub fn parameter(error: impl ToString) -> Self {
        Self::new(400, "INVALID_PARAMETER", error)
    }

    pub fn body(error: impl ToString) -> Self {
        Self::new(400, "INVALID_BODY", error)
    }

    pub fn forbidden(error: impl ToString) -> Self {
        Self::new(403, "FORBIDDEN", error)
    }

    /// It is switched off, or lacks something that it needs.
    pub fn off(error: impl ToString) -> Self {
        Self::new(403, "FEATURE_OFF", error)
    }

    pub fn not_found(error: impl ToString) -> Self {
        Self::new(404, "NOT_FOUND", error)
    }

    pub fn conflict(error: impl ToString) -> Self {
        Self::new(409, "INVALID_TRANSITION", error)
    }

    pub fn too_large(limit: &str) -> Self {
        Self::new(
            413,
            "TOO_LARGE",
            format!(
                "this request may hold at most {limit}; nothing was taken, so split it and send it again"
            ),
        )
    }

    pub fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!("{error}");
        Self::new(500, "INTERNAL", error)
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        if error.is_transient() {
            Self::new(503, "UNAVAILABLE", error)
        } else {
            Self::internal(error)
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format!("a row cannot be read: {error}"))
    }
}
