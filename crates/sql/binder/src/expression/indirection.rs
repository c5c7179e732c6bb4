//! Subscripts and field names after a value: to read a part of it, or to replace one.

use super::coercion::can_coerce;
use crate::Expr;
use crate::binder::Binder;
use crate::error::{At, malformed, required};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{A_Indices, A_Indirection};
use unlatch_catalog::Column;
use unlatch_functions::{CastContext, Construct};
use unlatch_types::{
    MAX_DIMENSIONS, Result, Shape, SqlError, SqlState, Type, Typmod, too_many_dimensions,
};

/// Consecutive subscripts. If one is a slice, they all are, and each has two bounds.
struct Subscripts {
    values: Vec<Expr>,
    is_slice: bool,
    /// A bit for each bound that is left out.
    omitted: i32,
    /// The array's type, without domains.
    array: (Type, Typmod),
}

impl Subscripts {
    fn read(&self, array: Expr) -> Result<Expr> {
        let (ty, typmod) = self.array;
        let arguments = [array].into_iter().chain(self.values.iter().cloned()).collect();
        let part = match self.is_slice {
            true => Expr::construct(Construct::Slice, arguments, ty.vector_as_array()),
            false => Expr::construct(Construct::Element, arguments, required(ty.element())?),
        };
        Ok(Expr { typmod, ..part })
    }
}

fn mismatch(message: String) -> SqlError {
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

fn misplaced_star() -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "row expansion via \"*\" is not supported here")
}

impl Binder<'_> {
    pub(super) fn indirection(&mut self, node: &A_Indirection) -> Result<Expr> {
        let value = self.expression(node.arg())?;
        self.follow(value, &node.indirection().iter().collect::<Vec<_>>())
    }

    pub(super) fn follow(&mut self, value: Expr, mut steps: &[Node<'_>]) -> Result<Expr> {
        let part = match steps.first() {
            None => return Ok(value),
            Some(Node::A_Indices(_)) if value.ty.base() == Type::Jsonb => {
                self.json_path(&mut steps)?.read(value)
            }
            Some(Node::A_Indices(_)) if value.ty.base() == Type::Hstore => {
                let arguments = vec![value, self.hstore_key(&mut steps)?];
                Expr::construct(Construct::PairValue, arguments, Type::Text)
            }
            Some(Node::A_Indices(index)) if value.ty.base() == Type::Name && !index.is_slice => {
                steps = &steps[1..];
                Expr::construct(
                    Construct::NameByte,
                    vec![value, self.subscript(index.uidx())?],
                    Type::Char,
                )
            }
            Some(Node::A_Indices(_)) => self.subscripts(&value, &mut steps)?.read(value)?,
            Some(step) => {
                steps = &steps[1..];
                let (name, location) = (step.as_str().ok_or_else(misplaced_star)?, value.location);
                let has_field = Shape::of(value.ty, value.typmod)
                    .is_some_and(|it| self.known_field(it, name).is_some());
                let call =
                    if has_field { None } else { self.call_on_row(name, value.clone(), location)? };
                call.map_or_else(|| self.select_field(value, name), Ok)?
            }
        };
        self.nested(|binder| binder.follow(part, steps))
    }

    /// Takes the subscripts at the start of `steps`.
    fn subscripts(&mut self, value: &Expr, steps: &mut &[Node<'_>]) -> Result<Subscripts> {
        let array = value.ty.base_with_typmod(value.typmod);
        if array.0.element().is_none() {
            let error = match array.0.name() {
                "name" => SqlError::unsupported(format!("a subscript of type {}", array.0)),
                _ => mismatch(format!(
                    "cannot subscript type {} because it does not support subscripting",
                    array.0
                )),
            };
            return Err(error.at(value.location));
        }
        let all: Vec<&A_Indices> = steps.iter().map_while(|&step| step.try_into().ok()).collect();
        *steps = &steps[all.len()..];
        if all.len() > MAX_DIMENSIONS {
            return Err(too_many_dimensions());
        }
        let is_slice = all.iter().any(|indices| indices.is_slice);
        let mut subscripts = Subscripts { values: Vec::new(), is_slice, omitted: 0, array };
        for indices in all {
            let bounds = [(indices.lidx(), i32::MIN), (indices.uidx(), i32::MAX)];
            for &(bound, extreme) in &bounds[usize::from(!is_slice)..] {
                let value = match bound {
                    Node::None if indices.is_slice => {
                        subscripts.omitted |= 1 << subscripts.values.len();
                        Expr::integer(extreme)
                    }
                    Node::None => Expr::integer(1),
                    _ => self.subscript(bound)?,
                };
                subscripts.values.push(value);
            }
        }
        Ok(subscripts)
    }

    /// Takes the subscript at the start of `steps`.
    fn hstore_key(&mut self, steps: &mut &[Node<'_>]) -> Result<Expr> {
        let all: Vec<&A_Indices> = steps.iter().map_while(|&step| step.try_into().ok()).collect();
        *steps = &steps[all.len()..];
        let key = match all[..] {
            [only] if !only.is_slice => self.expression(only.uidx())?,
            _ => {
                let message = "hstore allows only one subscript";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
        };
        if !can_coerce(key.ty, Type::Text, CastContext::Assignment) {
            return Err(mismatch("hstore subscript must have type text".into()).at(key.location));
        }
        self.coerce(key, Type::Text)
    }

    fn subscript(&mut self, node: Node<'_>) -> Result<Expr> {
        let value = self.expression(node)?;
        if !can_coerce(value.ty, Type::Int4, CastContext::Assignment) {
            return Err(
                mismatch("array subscript must have type integer".into()).at(value.location)
            );
        }
        self.coerce(value, Type::Int4)
    }

    /// The part of a column that `steps` lead to, as if it were a column.
    pub(crate) fn part_of(&mut self, column: &Column, steps: &NodeList) -> Result<Column> {
        let whole = Expr { typmod: column.typmod, ..Expr::null(column.ty) };
        let part = self.follow(whole, &steps.iter().collect::<Vec<_>>())?;
        Ok(Column { ty: part.ty, typmod: part.typmod, ..column.clone() })
    }

    /// `old`, a value of `column`, with the part that `steps` lead to replaced. The result is of
    /// the column's base type, so that a domain is checked once, after all assignments.
    pub(crate) fn assign_part(
        &mut self,
        old: Expr,
        column: &Column,
        steps: &NodeList,
        new: Expr,
    ) -> Result<Expr> {
        self.replace_part(old, &column.name, &steps.iter().collect::<Vec<_>>(), new)
    }

    /// `name` is what `old` is called.
    fn replace_part(
        &mut self,
        old: Expr,
        name: &str,
        mut steps: &[Node<'_>],
        new: Expr,
    ) -> Result<Expr> {
        let (ty, typmod) = old.ty.base_with_typmod(old.typmod);
        let (construct, arguments) = match *steps.first().ok_or_else(malformed)? {
            Node::A_Indices(_) if ty == Type::Jsonb => {
                let path = self.json_path(&mut steps)?;
                return Ok(path.assign(old, self.new_part(Expr::null(ty), name, steps, new)?));
            }
            Node::A_Indices(_) if ty == Type::Hstore => {
                let key = self.hstore_key(&mut steps)?;
                let new = self.new_part(Expr::null(Type::Text), name, steps, new)?;
                (Construct::SetPairValue, vec![old, new, key])
            }
            Node::A_Indices(_) => {
                let subscripts = self.subscripts(&old, &mut steps)?;
                let part = subscripts.read(self.repeat_if(!steps.is_empty(), &old)?)?;
                let mut arguments = vec![old, self.new_part(part, name, steps, new)?];
                arguments.extend(subscripts.is_slice.then(|| Expr::integer(subscripts.omitted)));
                arguments.extend(subscripts.values);
                (
                    if subscripts.is_slice { Construct::SetSlice } else { Construct::SetElement },
                    arguments,
                )
            }
            step => {
                let wanted = step.as_str().ok_or_else(misplaced_star)?;
                let because = |reason| {
                    format!(
                        "cannot assign to field \"{wanted}\" of column \"{name}\" because {reason}"
                    )
                };
                let fields = ty.fields().ok_or_else(|| {
                    mismatch(because(format!("its type {ty} is not a composite type")))
                })?;
                let (place, field) = fields.find(wanted).ok_or_else(|| {
                    SqlError::new(
                        SqlState::UNDEFINED_COLUMN,
                        because(format!("there is no such column in data type {ty}")),
                    )
                })?;
                let part = self.repeat_if(steps.len() > 1, &old)?.field(place, field);
                let new = self.new_part(part, wanted, &steps[1..], new)?;
                (Construct::SetField, vec![old, Expr::integer(place as i32), new])
            }
        };
        Ok(Expr { typmod, ..Expr::construct(construct, arguments, ty) })
    }

    /// A copy, or where only the type matters, a NULL.
    fn repeat_if(&mut self, is_needed: bool, value: &Expr) -> Result<Expr> {
        if is_needed { self.repeat(value) } else { Ok(Expr::null(value.ty)) }
    }

    /// What replaces `part`: `new` itself, or `part` with something within it replaced.
    fn new_part(
        &mut self,
        part: Expr,
        name: &str,
        steps: &[Node<'_>],
        mut new: Expr,
    ) -> Result<Expr> {
        let (ty, typmod) = (part.ty, part.typmod);
        if !steps.is_empty() {
            new = self.nested(|binder| binder.replace_part(part, name, steps, new))?;
        } else if !can_coerce(new.ty, ty, CastContext::Assignment) {
            let message = format!(
                "assignment to a part of \"{name}\" requires type {ty} but expression is of type {}",
                new.ty
            );
            let hint = "You will need to rewrite or cast the expression.";
            return Err(mismatch(message).with_hint(hint).at(new.location));
        }
        self.convert(new, ty, typmod, false)
    }
}
