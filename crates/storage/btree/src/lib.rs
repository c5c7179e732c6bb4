//! An ordered map of bytes on pages
