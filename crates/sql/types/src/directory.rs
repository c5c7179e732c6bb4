//! Objects that a schema holds by name, as their system catalogs list them.
//!
//! Whatever has rows in such a catalog thereby has a `reg` type's text and a `pg_*_is_visible`.

use crate::codec::{split_names, trim_blanks};
use crate::{Array, Datum, Names, Oid, OwnedDatum, Result, SqlError, SqlState, Type};

pub struct Directory {
    pub catalog: &'static str,
    /// What a message calls one of its objects.
    pub noun: &'static str,
    /// The OID, the name, the schema, and then what tells apart the objects that share a name.
    columns: &'static [&'static str],
}

struct Entry {
    oid: Oid,
    name: String,
    schema: Oid,
    signature: Vec<Oid>,
}

macro_rules! directories {
    ($($constant:ident $catalog:literal $noun:literal $($column:literal)+;)*) => {
        impl Directory {
            $(pub const $constant: Self =
                Self { catalog: $catalog, noun: $noun, columns: &["oid", $($column),+] };)*
            pub const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

directories! {
    FUNCTIONS "pg_proc" "function" "proname" "pronamespace" "proargtypes";
    OPERATORS "pg_operator" "operator" "oprname" "oprnamespace" "oprleft" "oprright";
    COLLATIONS "pg_collation" "collation" "collname" "collnamespace";
    CONVERSIONS "pg_conversion" "conversion" "conname" "connamespace";
    OPERATOR_CLASSES "pg_opclass" "operator class" "opcname" "opcnamespace" "opcmethod";
    OPERATOR_FAMILIES "pg_opfamily" "operator family" "opfname" "opfnamespace" "opfmethod";
    STATISTICS "pg_statistic_ext" "statistics object" "stxname" "stxnamespace";
    CONFIGURATIONS "pg_ts_config" "text search configuration" "cfgname" "cfgnamespace";
    DICTIONARIES "pg_ts_dict" "text search dictionary" "dictname" "dictnamespace";
    PARSERS "pg_ts_parser" "text search parser" "prsname" "prsnamespace";
    TEMPLATES "pg_ts_template" "text search template" "tmplname" "tmplnamespace";
}

impl Entry {
    fn read(row: &[OwnedDatum]) -> Self {
        let oid = |value: Datum<'_>| Oid(value.as_int() as u32);
        let signature = row[3..].iter().flat_map(|part| match part.as_datum() {
            vector @ Datum::Bytes(_) => Array::read(Type::OidVector, vector).iter().collect(),
            single => vec![single],
        });
        Self {
            oid: oid(row[0].as_datum()),
            name: row[1].as_datum().as_str().to_owned(),
            schema: oid(row[2].as_datum()),
            signature: signature.map(oid).collect(),
        }
    }
}

impl Directory {
    fn is_of_operators(&self) -> bool {
        self.catalog == Self::OPERATORS.catalog
    }

    fn entries(&self, names: &dyn Names, column: usize, value: Datum<'_>) -> Vec<Entry> {
        let rows = names.catalog_rows(self.catalog, (self.columns[column], value), self.columns);
        rows.iter().map(|row| Entry::read(row)).collect()
    }

    /// The objects of this name in these schemas, less those that an earlier one hides.
    fn candidates(&self, names: &dyn Names, schemas: &[Oid], name: &str) -> Vec<Entry> {
        let (mut all, mut found) = (self.entries(names, 1, Datum::text(name)), Vec::<Entry>::new());
        for &schema in schemas {
            for entry in all.extract_if(.., |it| it.schema == schema) {
                if found.iter().all(|earlier| earlier.signature != entry.signature) {
                    found.push(entry);
                }
            }
        }
        found
    }

    /// Whether its bare name means it. `None` if there is no such object.
    pub fn is_visible(&self, names: &dyn Names, oid: Oid) -> Option<bool> {
        let entry = self.entries(names, 0, oid.into()).pop()?;
        let visible = self.candidates(names, &names.searched_schemas(), &entry.name);
        Some(visible.iter().any(|it| it.oid == oid))
    }

    /// The shortest name that means the object, and maybe the types of its arguments.
    pub fn name(&self, names: &dyn Names, oid: Oid, with_arguments: bool) -> Option<String> {
        let entry = self.entries(names, 0, oid.into()).pop()?;
        let visible = self.candidates(names, &names.searched_schemas(), &entry.name);
        let mut text = if self.is_of_operators() { entry.name } else { names.quote(&entry.name) };
        if visible.iter().all(|it| it.oid != oid) || !with_arguments && visible.len() > 1 {
            text = format!("{}.{text}", names.quote(&names.schema_name(entry.schema)?));
        }
        if !with_arguments {
            return Some(text);
        }
        let types = entry.signature.iter().map(|&oid| match names.type_with_oid(oid) {
            Some(ty) => names.format_type(ty, None),
            None => if oid == Oid::INVALID { "NONE" } else { "???" }.to_owned(),
        });
        Some(format!("{text}({})", types.collect::<Vec<_>>().join(",")))
    }

    /// The reverse of [`name`](Self::name).
    pub(crate) fn find(&self, names: &dyn Names, text: &str, with_arguments: bool) -> Result<Oid> {
        let (name, arguments) =
            with_arguments.then(|| self.split_arguments(names, text)).transpose()?.unzip();
        let invalid = || SqlError::new(SqlState::INVALID_NAME, "invalid name syntax");
        let parts = split_names(name.unwrap_or(text)).ok_or_else(invalid)?;
        let mut found = match &parts[..] {
            [name] => self.candidates(names, &names.searched_schemas(), name),
            [schema, name] => self.candidates(names, names.schema_oid(schema).as_slice(), name),
            _ => return Err(invalid()),
        };
        found.retain(|it| arguments.as_ref().is_none_or(|types| *types == it.signature));
        let (noun, is_callable) = (self.noun, self.columns.len() > 3);
        let (state, message) = match (&found[..], self.is_of_operators()) {
            ([only], _) => return Ok(only.oid),
            ([], true) => (SqlState::UNDEFINED_FUNCTION, format!("{noun} does not exist: {text}")),
            ([], false) => (
                if is_callable { SqlState::UNDEFINED_FUNCTION } else { SqlState::UNDEFINED_OBJECT },
                format!("{noun} \"{text}\" does not exist"),
            ),
            (_, is_operator) => {
                let quote = if is_operator { "" } else { "\"" };
                let message = format!("more than one {noun} named {quote}{text}{quote}");
                (SqlState::AMBIGUOUS_FUNCTION, message)
            }
        };
        Err(SqlError::new(state, message))
    }

    /// Takes `name(type, ...)` apart.
    fn split_arguments<'a>(&self, names: &dyn Names, text: &'a str) -> Result<(&'a str, Vec<Oid>)> {
        let expected = |side| {
            let message = format!("expected a {side} parenthesis");
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        };
        let start = top_level(text, '(').next().ok_or_else(|| expected("left"))?;
        let list = trim_blanks(&text[start + 1..]).strip_suffix(')');
        let list = trim_blanks(list.ok_or_else(|| expected("right"))?);
        let (mut types, mut from) = (Vec::new(), 0);
        for end in top_level(list, ',').chain((!list.is_empty()).then_some(list.len())) {
            types.push(match trim_blanks(&list[from..end]) {
                none if self.is_of_operators() && none.eq_ignore_ascii_case("none") => Oid::INVALID,
                name => names.parse_type(name)?.0.oid(),
            });
            from = end + 1;
        }
        Ok((&text[..start], types))
    }
}

/// Where a character occurs outside quotes and parentheses.
fn top_level(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let (mut is_quoted, mut depth) = (false, 0);
    text.char_indices().filter_map(move |(at, character)| {
        let is_found = character == wanted && !is_quoted && depth == 0;
        match character {
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        is_found.then_some(at)
    })
}
