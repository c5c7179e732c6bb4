//! Transactions over ordered trees
