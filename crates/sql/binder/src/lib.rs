//! From the parser's tree to a typed, bound query
