//! The families of ops that opplace knows.

pub mod hlo;
pub mod onnx;
pub mod tf;
