//! ML programs: their source files, their IR and its MLIR text, what their ops mean, and rewrites of them.
//!
//! This crate is a part of [opplace](https://docs.rs/opplace), whose API is the one to use. Nothing here knows of
//! devices or costs.

pub mod dialects;
pub mod ir;
pub mod mlir;
pub mod ops;
pub mod rewrite;
pub mod source;
