//! The ddl
