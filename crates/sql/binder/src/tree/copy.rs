//! How COPY writes rows down, in either direction.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CopyOptions {
    /// On the server. Without one, the data travels over the connection.
    pub file: Option<String>,
    pub format: CopyFormat,
    /// The client's, unless one is named.
    pub encoding: Option<unlatch_types::Encoding>,
    pub delimiter: u8,
    /// The unquoted text that stands for null.
    pub null: String,
    /// The unquoted text that stands for a column's default.
    pub default: Option<String>,
    pub header: Header,
    /// The table must have been created or truncated in this transaction: the caller checks.
    pub freeze: bool,
    /// One for each field.
    pub forced: Vec<Forced>,
    /// With ON_ERROR ignore: how many rows may be skipped for values that do not fit their types.
    pub reject_limit: Option<u64>,
    pub verbosity: Verbosity,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum CopyFormat {
    #[default]
    Text,
    Csv {
        quote: u8,
        escape: u8,
    },
    Binary,
}

/// Whether the first line names the columns.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Header {
    #[default]
    None,
    Present,
    /// And must name the right ones.
    Match,
}

/// The FORCE options of one field of a CSV line.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Forced {
    pub quote: bool,
    /// The null marker is text even without quotes.
    pub not_null: bool,
    /// The null marker is null even within quotes.
    pub null: bool,
}

/// What is said of skipped rows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Verbosity {
    Silent,
    #[default]
    Default,
    Verbose,
}
