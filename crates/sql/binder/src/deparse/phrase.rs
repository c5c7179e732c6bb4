//! A printed expression, the parentheses that it needs, and the casts around it.

use super::Printer;
use crate::Location;
use crate::error::required;
use unlatch_functions::find_cast;
use unlatch_types::{Category, Collation, Result, Type, Typmod};

#[derive(Clone)]
pub(super) struct Phrase {
    pub text: String,
    pub form: Form,
    /// Without its collation.
    pub ty: Type,
    pub typmod: Typmod,
    pub collation: Option<Collation>,
}

#[derive(Clone)]
pub(super) enum Form {
    /// A string or a NULL that has no type yet.
    Untyped(Option<String>, Location),
    /// It holds its text without a type.
    Constant(String),
    Column,
    WholeRow,
    /// `ROW(...)` before any cast.
    Row(Vec<Phrase>),
    Call,
    /// Written like a call, as COALESCE is, or as a keyword.
    Keyword,
    /// A cast that computes a value, or a constructor of JSON.
    Composed,
    /// A cast that relabels a value or reads its text: it binds as tightly as what it holds.
    Relabeling {
        is_tight: bool,
    },
    /// CASE, ARRAY and the like, which need no parentheses.
    Closed,
    Field,
    Subscript,
    Operator(Precedence),
    /// IS NULL and its kin, or a subquery.
    Test {
        is_scalar_query: bool,
    },
    Connective(Connective),
    /// It gets parentheses wherever it is an operand.
    Loose,
}

/// Only these two levels are relied on to leave parentheses out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Other,
    Sum,
    Product,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Connective {
    And,
    Or,
    Not,
}

/// What a phrase is an operand of.
#[derive(Clone, Copy)]
pub(super) enum Within {
    LeftOf(Precedence),
    RightOf(Precedence),
    Connective(Connective),
    Other,
}

impl Precedence {
    pub fn of(symbol: &str) -> Self {
        match symbol {
            "+" | "-" => Self::Sum,
            "*" | "/" | "%" => Self::Product,
            _ => Self::Other,
        }
    }
}

impl Form {
    pub const TEST: Self = Self::Test { is_scalar_query: false };

    /// Whether the pretty style leaves it bare there.
    fn is_tight(&self, within: Within) -> bool {
        use Precedence::Other;
        match (self, within) {
            (&Self::Operator(own), Within::LeftOf(around)) => around != Other && own >= around,
            (&Self::Operator(own), Within::RightOf(around)) => around != Other && own > around,
            (Self::Operator(_) | Self::Test { .. }, _) => matches!(within, Within::Connective(_)),
            (&Self::Connective(own), Within::Connective(around)) => {
                around == Connective::Or || around == Connective::And && own != Connective::Or
            }
            (&Self::Relabeling { is_tight }, _) => is_tight,
            (Self::Connective(_) | Self::Loose, _) => false,
            _ => true,
        }
    }
}

impl Phrase {
    pub fn new(text: String, form: Form, (ty, typmod): (Type, Typmod)) -> Self {
        Self { text, form, ty: ty.uncollated(), typmod, collation: ty.collation().map(|it| it.0) }
    }

    pub fn boolean(text: String, form: Form) -> Self {
        Self::new(text, form, (Type::Bool, Typmod::NONE))
    }

    pub fn looks_like_call(&self) -> bool {
        matches!(self.form, Form::Call | Form::Keyword)
    }
}

pub(super) fn joined<'a>(phrases: impl IntoIterator<Item = &'a Phrase>) -> String {
    phrases.into_iter().map(|phrase| &*phrase.text).collect::<Vec<_>>().join(", ")
}

/// Whether PostgreSQL has a function for the cast, rather than relabeling or reading text.
pub(super) fn is_computed(from: Type, to: Type) -> bool {
    let is_id = |ty: Type| ty == Type::Int4 || ty == Type::Oid || ty.names_object();
    match (from.base(), to) {
        (from, to) if from == to || to.domain().is_some() || is_id(from) && is_id(to) => false,
        (Type::Array(_), _) | (Type::Cidr, Type::Inet) => false,
        (from, to) if from.category() == Category::Bits && to.category() == Category::Bits => false,
        (Type::Text | Type::Varchar, Type::Text | Type::Varchar | Type::Bpchar) => false,
        (from, to) => find_cast(from, to)
            .is_some_and(|cast| cast.function.is_none_or(|function| function.name != "cast")),
    }
}

impl Printer<'_, '_> {
    /// The plain style puts every operation in parentheses.
    pub(super) fn enclosed(&self, text: String) -> String {
        if self.style.is_pretty { text } else { format!("({text})") }
    }

    /// And the pretty style only those operands that need them.
    pub(super) fn operand(&self, phrase: &Phrase, within: Within) -> String {
        match self.style.is_pretty && !phrase.form.is_tight(within) {
            true => format!("({})", phrase.text),
            false => phrase.text.clone(),
        }
    }

    /// With the implicit cast that its place adds, spelled out.
    pub(super) fn coerced(&mut self, phrase: Phrase, to: Type) -> Result<Phrase> {
        let to = to.uncollated();
        match phrase.form {
            _ if phrase.ty == to || to.is_polymorphic() => Ok(phrase),
            Form::Row(fields) if to.is_composite() && to != Type::Record => self.row_as(fields, to),
            _ if to == Type::Record => Ok(phrase),
            _ => self.cast(phrase, to, Typmod::NONE),
        }
    }

    /// For a place whose implicit cast is not shown. A literal still gets its type.
    pub(super) fn quietly(&mut self, phrase: Phrase, to: Type, typmod: Typmod) -> Result<Phrase> {
        let (base, base_typmod) = to.uncollated().base_with_typmod(typmod);
        match phrase.form {
            _ if to.is_polymorphic() => Ok(phrase),
            Form::Untyped(..) => self.typed_literal(phrase, base, base_typmod),
            Form::Row(_) => self.coerced(phrase, base),
            _ if phrase.ty == to.uncollated() && (typmod.is_none() || typmod == phrase.typmod) => {
                Ok(phrase)
            }
            _ if phrase.ty == base && base_typmod.is_none() => Ok(phrase),
            _ => {
                let text = self.operand(&phrase, Within::Other);
                Ok(Phrase { text, form: Form::Composed, ..phrase })
            }
        }
    }

    /// Untyped literals are text where nothing says otherwise.
    pub(super) fn resolved(&mut self, phrase: Phrase) -> Result<Phrase> {
        if phrase.ty == Type::Unknown { self.coerced(phrase, Type::Text) } else { Ok(phrase) }
    }

    /// A cast that changes nothing is left out.
    pub(super) fn cast(&mut self, mut phrase: Phrase, to: Type, typmod: Typmod) -> Result<Phrase> {
        let (base, base_typmod) = to.base_with_typmod(typmod);
        match phrase.form {
            Form::Untyped(..) => phrase = self.typed_literal(phrase, base, base_typmod)?,
            Form::Row(fields) if base.is_composite() && base != Type::Record => {
                phrase = self.row_as(fields, base)?;
                phrase.text += &format!("::{}", self.type_name(base, Typmod::NONE));
            }
            _ => {}
        }
        if phrase.ty == to && (phrase.typmod == typmod || to == Type::Record) {
            return Ok(phrase);
        }
        let value = match &phrase.form {
            Form::Constant(bare) if phrase.ty == to && phrase.typmod.is_none() => bare.clone(),
            _ => self.enclosed(self.operand(&phrase, Within::Other)),
        };
        let converts_first = to != base && is_computed(phrase.ty, base);
        let form = match is_computed(phrase.ty, to) || !typmod.is_none() && to.element().is_none() {
            true => Form::Composed,
            false => {
                Form::Relabeling { is_tight: converts_first || phrase.form.is_tight(Within::Other) }
            }
        };
        Ok(Phrase::new(format!("{value}::{}", self.type_name(to, typmod)), form, (to, typmod)))
    }

    fn row_as(&mut self, values: Vec<Phrase>, ty: Type) -> Result<Phrase> {
        let mut fields = Vec::with_capacity(values.len());
        for (value, (_, field)) in values.into_iter().zip(required(ty.fields())?.iter()) {
            fields.push(match field.typmod.is_none() {
                true => self.coerced(value, field.ty)?,
                false => self.cast(value, field.ty.uncollated(), field.typmod)?,
            });
        }
        Ok(Phrase::new(format!("ROW({})", joined(&fields)), Form::Closed, (ty, Typmod::NONE)))
    }

    pub(super) fn type_name(&self, ty: Type, typmod: Typmod) -> String {
        let typmod = if ty.element().unwrap_or(ty) == Type::Record { Typmod::NONE } else { typmod };
        self.binder.environment.context().names().format_type(ty.uncollated(), Some(typmod))
    }
}
