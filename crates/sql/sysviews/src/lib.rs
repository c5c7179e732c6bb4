//! The sysviews
