//! The session
