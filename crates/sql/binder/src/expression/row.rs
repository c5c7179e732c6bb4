//! Composite values: `ROW(...)`, fields, and the conversion of one kind of row to another.

use super::coercion::can_coerce;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::known_fields::KnownField;
use crate::{Expr, ExprKind, Location, Output};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::RowExpr;
use unlatch_functions::{CastContext, Construct};
use unlatch_types::{Field, Result, Shape, SqlError, SqlState, Type, Typmod};

const MAX_FIELDS: usize = 1664;

impl Expr {
    /// A value of type `record`. Untyped literals stay so, since a cast may yet give them types.
    pub(crate) fn record(names: impl Iterator<Item = String>, values: Vec<Expr>) -> Self {
        let field = |(name, value): (String, &Expr)| {
            Field::new(
                name,
                if value.ty == Type::Unknown { Type::Text } else { value.ty },
                value.typmod,
            )
        };
        let shape = Shape::anonymous(names.zip(&values).map(field).collect());
        Self::row(Type::Record, shape.typmod(), values)
    }

    pub(crate) fn row(ty: Type, typmod: Typmod, mut values: Vec<Expr>) -> Self {
        let location = values.first().map_or(Location::NONE, |first| first.location);
        values.insert(0, Self::integer(typmod.0));
        Self { typmod, location, ..Self::construct(Construct::Row, values, ty) }
    }

    /// The values of the fields, if this is a row that is built from them.
    pub(crate) fn row_values(&self) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Call { function, arguments } if *function == Construct::Row.function() => {
                Some(&arguments[1..])
            }
            _ => None,
        }
    }

    /// NULL if `absent` holds, and otherwise this.
    pub(crate) fn unless(self, absent: Expr) -> Self {
        let (ty, typmod, location) = (self.ty, self.typmod, self.location);
        let branches = vec![(absent, Self::null(ty))];
        Self { kind: ExprKind::Case { branches, otherwise: self.into() }, ty, typmod, location }
    }

    pub(crate) fn field(self, place: usize, field: &Field) -> Self {
        let arguments = vec![self, Self::integer(place as i32)];
        Self { typmod: field.typmod, ..Self::construct(Construct::Field, arguments, field.ty) }
    }

    /// IS NULL or IS NOT NULL, which for a row ask about all of its fields.
    pub(super) fn sql_null_test(self, negated: bool) -> Self {
        if !self.ty.is_composite() {
            return self.null_test().negated_if(negated);
        }
        Self::construct(Construct::FieldsAreNull, vec![self, Self::boolean(!negated)], Type::Bool)
    }
}

impl Binder<'_> {
    pub(super) fn row(&mut self, node: &RowExpr) -> Result<Expr> {
        let values = self.expanded_list(node.args())?;
        if values.len() > MAX_FIELDS {
            let message = format!("ROW expressions can have at most {MAX_FIELDS} entries");
            return Err(SqlError::new(SqlState::TOO_MANY_COLUMNS, message));
        }
        let names = (1..).map(|number| format!("f{number}"));
        Ok(Expr::record(names, values).located(Location(node.location)))
    }

    /// A list of values in which `table.*` stands for several.
    pub(crate) fn expanded_list(
        &mut self,
        items: &pg_raw_parse::list::NodeList,
    ) -> Result<Vec<Expr>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            match self.expanded_row(item)? {
                Some(fields) => values.extend(fields.into_iter().map(|(_, value)| value)),
                None => values.push(self.expression(item)?),
            }
        }
        Ok(values)
    }

    /// The names and the values that `table.*` or `(row).*` stands for, if this is one.
    pub(crate) fn expanded_row(&mut self, node: Node<'_>) -> Result<Option<Vec<(String, Expr)>>> {
        let is_star = |last| matches!(last, Some(Node::A_Star(_)));
        let row = match node {
            Node::ColumnRef(column) if is_star(column.fields().iter().next_back()) => {
                match self.variable(column)? {
                    Some(row) => row,
                    None => {
                        let Output { values, columns } = self.expanded_star(column)?;
                        return Ok(Some(
                            columns.into_iter().map(|column| column.name).zip(values).collect(),
                        ));
                    }
                }
            }
            Node::A_Indirection(path) if is_star(path.indirection().iter().next_back()) => {
                let (value, steps) =
                    (self.expression(path.arg())?, path.indirection().iter().collect::<Vec<_>>());
                self.follow(value, &steps[..steps.len() - 1])?
            }
            _ => return Ok(None),
        };
        let Some(shape) = Shape::of(row.ty, row.typmod) else {
            let message = match row.ty {
                Type::Record => "record type has not been registered".to_owned(),
                ty => format!("type {ty} is not composite"),
            };
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message).at(row.location));
        };
        let fields = self.known_fields(shape);
        self.pin_columns(fields.iter().map(|it| it.origin));
        if let Some(values) = row.row_values() {
            // A stored text knows all the fields but those added since, which come last.
            let names = fields.into_iter().map(|it| it.name);
            return Ok(Some(names.zip(values.iter().cloned()).collect()));
        }
        let value = |it: KnownField| Ok((it.name, self.repeat(&row)?.field(it.place, it.field)));
        fields.into_iter().map(value).collect::<Result<_>>().map(Some)
    }

    /// As in PostgreSQL, the row is evaluated once for each field.
    fn field_values(&mut self, row: &Expr, shape: Shape) -> Result<Vec<Expr>> {
        if let Some(values) = row.row_values() {
            return Ok(values.to_vec());
        }
        shape
            .fields()
            .iter()
            .map(|(place, field)| Ok(self.repeat(row)?.field(place, field)))
            .collect()
    }

    pub(crate) fn select_field(&mut self, row: Expr, name: &str) -> Result<Expr> {
        let shape = Shape::of(row.ty, row.typmod);
        let found = shape.and_then(|shape| self.known_field(shape, name));
        let Some((place, field)) = found else {
            let (state, message) = match row.ty {
                Type::Record => (
                    SqlState::UNDEFINED_COLUMN,
                    format!("could not identify column \"{name}\" in record data type"),
                ),
                ty if shape.is_some() => (
                    SqlState::UNDEFINED_COLUMN,
                    format!("column \"{name}\" not found in data type {ty}"),
                ),
                ty => (
                    SqlState::WRONG_OBJECT_TYPE,
                    format!(
                        "column notation .{name} applied to type {ty}, which is not a composite type"
                    ),
                ),
            };
            return Err(SqlError::new(state, message).at(row.location));
        };
        // Taken from a row of columns, it is that column, which GROUP BY and indexes can recognise.
        let position = required(shape)?.fields().iter().take_while(|&(at, _)| at < place).count();
        Ok(match row.row_values().map(|values| &values[position]) {
            Some(column @ Expr { kind: ExprKind::Column { .. }, .. }) => column.clone(),
            _ => row.field(place, field),
        })
    }

    pub(super) fn is_row_of_descendant(&self, from: Type, to: Type) -> bool {
        let [from, to] =
            [from, to].map(|ty| ty.is_composite().then(|| unlatch_catalog::owner(ty.oid())));
        from.zip(to)
            .is_some_and(|(from, to)| self.environment.catalog().ancestors(from).contains(&to))
    }

    /// Converts a table's row to that of an ancestor, whose columns it has by name.
    pub(super) fn row_of_ancestor(&mut self, row: Expr, to: Type) -> Result<Expr> {
        let (own, subject) = (required(row.ty.fields())?, row.subject());
        let values = required(to.fields())?.iter().map(|(_, wanted)| {
            let (place, field) = required(own.iter().find(|(_, it)| it.name == wanted.name))?;
            Ok(subject.clone().field(place, field))
        });
        let converted = Expr::row(to, Typmod::NONE, values.collect::<Result<_>>()?);
        Ok(row.apply(converted.unless(subject.null_test())))
    }

    /// Converts a `record` to a composite type, field by field.
    pub(super) fn record_to_composite(
        &mut self,
        record: Expr,
        to: Type,
        explicit: bool,
    ) -> Result<Expr> {
        let location = record.location;
        let error = || {
            SqlError::new(SqlState::CANNOT_COERCE, format!("cannot cast type record to {to}"))
                .at(location)
        };
        let (shape, fields) =
            (Shape::of(record.ty, record.typmod).ok_or_else(error)?, required(to.fields())?);
        if shape.fields().count() != fields.count() {
            let amount = if shape.fields().count() < fields.count() { "few" } else { "many" };
            return Err(error().with_detail(format!("Input has too {amount} columns.")));
        }
        let (is_built, subject) = (record.row_values().is_some(), record.subject());
        let mut values = self.field_values(if is_built { &record } else { &subject }, shape)?;
        let context = if explicit { CastContext::Explicit } else { CastContext::Assignment };
        for (number, (value, (_, field))) in (1..).zip(values.iter_mut().zip(fields.iter())) {
            if !can_coerce(value.ty, field.ty, context) {
                let detail =
                    format!("Cannot cast type {} to {} in column {number}.", value.ty, field.ty);
                return Err(error().with_detail(detail));
            }
            *value = self.convert(
                std::mem::replace(value, Expr::null(to)),
                field.ty,
                field.typmod,
                explicit,
            )?;
        }
        let row = Expr::row(to, Typmod::NONE, values).located(location);
        Ok(if is_built { row } else { record.apply(row.unless(subject.null_test())) })
    }

    /// Compares two rows, given field by field. A field may be evaluated more than once.
    pub(super) fn compare_pairs(&mut self, name: &[&str], pairs: Vec<[Expr; 2]>) -> Result<Expr> {
        let mut tests = Vec::with_capacity(pairs.len());
        for pair in &pairs {
            let test = self.operator(name, pair.to_vec())?;
            if test.ty != Type::Bool {
                let message = format!(
                    "row comparison operator must yield type boolean, not type {}",
                    test.ty
                );
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
            tests.push(test);
        }
        let refusal = |message: String| SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message);
        match (tests.len(), *required(name.last())?) {
            (0, _) => Err(refusal("cannot compare rows of zero length".to_owned())),
            (1, _) => required(tests.pop()),
            (_, "=") => Ok(Expr::and(tests)),
            (_, "<>") => Ok(Expr::or(tests)),
            (_, "<" | "<=" | ">" | ">=" | "~<~" | "~<=~" | "~>~" | "~>=~") => {
                // The first pair that is not equal decides.
                let otherwise = required(tests.pop())?.into();
                let mut branches = Vec::with_capacity(tests.len());
                for (pair, test) in pairs.into_iter().zip(tests) {
                    let differs = self.operator(&["<>"], pair.into())?;
                    branches.push((differs.or_else(Expr::boolean(true)), test));
                }
                Ok(Expr::compound(ExprKind::Case { branches, otherwise }, Type::Bool))
            }
            (_, symbol) => Err(refusal(format!(
                "could not determine interpretation of row comparison operator {symbol}"
            ))),
        }
    }
}

/// The fields of two rows that are written out. These are compared pair by pair.
pub(super) fn pair_up(left: &[Expr], right: &[Expr]) -> Result<Vec<[Expr; 2]>> {
    if left.len() != right.len() {
        return Err(syntax_error("unequal number of entries in row expressions"));
    }
    Ok(left.iter().zip(right).map(|(left, right)| [left.clone(), right.clone()]).collect())
}

/// The fields of `ROW(...)`. A table's whole row, or a row that is cast, is one value instead.
pub(super) fn written_row(value: &Expr) -> Option<&[Expr]> {
    let is_numbered =
        |shape: Shape| shape.fields().all().first().is_none_or(|first| first.name == "f1");
    value.row_values().filter(|_| {
        value.ty == Type::Record && Shape::of(value.ty, value.typmod).is_some_and(is_numbered)
    })
}
