//! Built-in functions, operators and casts
