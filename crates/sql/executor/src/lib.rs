//! The executor
