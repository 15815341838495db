//! Reads a plan that `place --json` has printed.

use serde_json::Value;

/// Of each op.
pub fn devices(plan: &Value) -> Vec<&str> {
    plan["ops"].as_array().unwrap().iter().map(|op| op["device"].as_str().unwrap()).collect()
}
