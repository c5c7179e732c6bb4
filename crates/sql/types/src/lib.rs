//! SQL values, and their text, binary, row and key forms
