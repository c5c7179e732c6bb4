//! From SQL text to typed, bound statements.
//!
//! [`parse`] runs PostgreSQL's grammar, and [`Parsed::bind`] turns one of its statements into the
//! types of [`tree`]: it resolves names, locks tables, chooses overloads and infers parameters.
//! Whatever the grammar accepts and this crate does not build is refused by name (R10).
//!
//! It must not know how a statement is planned or run. No other crate sees the parser's tree.

mod binder;
mod deparse;
mod environment;
mod error;
mod expression;
mod inline;
mod known_fields;
mod names;
mod parser;
mod permission;
mod pinning;
mod query;
mod stored;
#[cfg(test)]
mod tests;
pub mod tree;
mod utility;
mod variables;

pub use deparse::{definition, routine_definition};
pub use environment::{Environment, Parameters, StatementKind};
pub use expression::{breaks_constraint, check_collatable, parse_type, store_domain_check};
pub use expression::{can_convert, dropped_function, function_of, output_names};
pub use inline::inline;
pub use names::{Names, find_auxiliary, is_system_column, repeated_column};
pub use names::{check_own_if_temporary, column_position, find_relation, lock_relation};
pub use parser::string_literal;
pub use parser::{Parsed, Syntax, parse, quote_identifier};
pub use query::{ROW_IDENTITY, lock_clause_name};
pub use query::{check_check_option, updatable_columns};
pub use stored::*;
pub use tree::*;
pub use utility::{ExtensionChange, check_new_column, update_options};
pub use utility::{bind_trigger_condition, store_trigger_condition};
pub use variables::*;
