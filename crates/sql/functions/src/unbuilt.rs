//! The functions that PostgreSQL has.

/// One a line. `make facts` writes them.
const NAMES: &str = include_str!("unbuilt.txt");

/// Whether a name that no built-in has should be refused, rather than said not to exist.
pub fn is_unbuilt(name: &str) -> bool {
    NAMES.lines().any(|known| known == name)
}
