//! Schema objects, as an immutable versioned value
