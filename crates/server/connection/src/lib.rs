//! The connection
