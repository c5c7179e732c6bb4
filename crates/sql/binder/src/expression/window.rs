//! Window calls, and the definitions of windows.

use super::aggregate::{Modifiers, misplaced_set};
use super::coercion::can_coerce;
use crate::binder::Binder;
use crate::error::{At, malformed, required};
use crate::query::{Clause, own_columns};
use crate::{
    Exclusion, Expr, ExprKind, Frame, FrameBound, FrameUnit, Location, Window, WindowCall,
};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::WindowDef;
use pg_raw_parse::{Node, raw};
use unlatch_functions::{Body, CastContext, Function, functions_named};
use unlatch_types::{Result, SortOrder, SqlError, SqlState, Type};

/// An entry of the WINDOW clause.
pub(crate) struct NamedWindow {
    name: String,
    pub window: Window,
    has_frame: bool,
}

impl Binder<'_> {
    pub(crate) fn window_clause(&mut self, definitions: &NodeList) -> Result<()> {
        for definition in definitions {
            let Node::WindowDef(definition) = definition else { return Err(malformed()) };
            let (name, location) = (required(definition.name())?, Location(definition.location));
            if self.named_window(name).is_ok() {
                return Err(
                    windowing_error(format!("window \"{name}\" is already defined")).at(location)
                );
            }
            let window = self.window(definition).at(location)?;
            let has_frame = definition.frame_options as u32 != raw::FRAMEOPTION_DEFAULTS;
            self.scope().windows.push(NamedWindow { name: name.to_owned(), window, has_frame });
        }
        Ok(())
    }

    fn named_window(&mut self, name: &str) -> Result<&NamedWindow> {
        self.scope().windows.iter().find(|known| known.name == name).ok_or_else(|| {
            SqlError::new(SqlState::UNDEFINED_OBJECT, format!("window \"{name}\" does not exist"))
        })
    }

    pub(super) fn window_call(
        &mut self,
        call: &Modifiers<'_>,
        over: &WindowDef,
        function: &'static Function,
        arguments: Vec<Expr>,
    ) -> Result<Expr> {
        let filter = self.aggregate_filter(call)?;
        let unbuilt = [
            (call.is_distinct, "DISTINCT is not implemented for window functions"),
            (!call.order.is_empty(), "aggregate ORDER BY is not implemented for window functions"),
            (
                filter.is_some() && matches!(function.body, Body::Window(_)),
                "FILTER is not implemented for non-aggregate window functions",
            ),
        ];
        if let Some((_, message)) = unbuilt.into_iter().find(|it| it.0) {
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        if let Some(set) = arguments.iter().find_map(|it| it.find(Expr::is_set_call)) {
            return Err(misplaced_set(
                "window function calls cannot contain set-returning function calls",
                set,
            ));
        }
        if let Some(inner) = arguments.iter().find_map(|it| it.find(Expr::is_window_call)) {
            return Err(
                windowing_error("window function calls cannot be nested").at(inner.location)
            );
        }
        let clause = self.scope().clause;
        if !clause.allows_windows() {
            let place = if clause.is_frame() { Clause::Window } else { clause }.name();
            return Err(windowing_error(format!("window functions are not allowed in {place}")));
        }
        let window = match over.name() {
            Some(name) => self.named_window(name).map(|named| named.window.clone()),
            None => self.window(over),
        };
        let window = window.at(Location(over.location))?;
        let call = Box::new(WindowCall { function, arguments, filter, window });
        let call = Expr::new(ExprKind::Window(call), function.result);
        // A named window is copied to each call.
        self.repeat(&call)
    }

    fn window(&mut self, definition: &WindowDef) -> Result<Window> {
        let (mut partition, mut order) = (Vec::new(), Vec::new());
        self.in_clause(Clause::Window, |binder| {
            for item in definition.order_clause() {
                let mut value = binder.expression(item.node())?;
                let direction = binder.ordering(item, &mut value)?;
                order.push((value, direction));
            }
            partition = binder.expressions(definition.partition_clause())?;
            partition.iter_mut().try_for_each(|key| binder.make_comparable(key, "an equality"))
        })?;
        if let Some(name) = definition.refname() {
            let NamedWindow { window: base, has_frame, .. } = self.named_window(name)?;
            let overrides = |clause| {
                Err(windowing_error(format!(
                    "cannot override {clause} clause of window \"{name}\""
                )))
            };
            if !partition.is_empty() {
                return overrides("PARTITION BY");
            } else if !order.is_empty() && !base.order.is_empty() {
                return overrides("ORDER BY");
            } else if *has_frame {
                let message =
                    format!("cannot copy window \"{name}\" because it has a frame clause");
                return Err(windowing_error(message));
            }
            partition.clone_from(&base.partition);
            order.extend_from_slice(&base.order);
        }
        let frame = self.frame(definition, &order)?;
        Ok(Window { partition, order, frame })
    }

    fn frame(
        &mut self,
        definition: &WindowDef,
        order: &[(Expr, SortOrder)],
    ) -> Result<Frame<Expr>> {
        let has = |option: u32| definition.frame_options as u32 & option != 0;
        let units = [
            (raw::FRAMEOPTION_ROWS, FrameUnit::Rows),
            (raw::FRAMEOPTION_GROUPS, FrameUnit::Groups),
        ];
        let unit = units.into_iter().find(|it| has(it.0)).map_or(FrameUnit::Range, |it| it.1);
        if unit == FrameUnit::Groups && order.is_empty() {
            return Err(windowing_error("GROUPS mode requires an ORDER BY clause"));
        }
        let mut bound = |offset, current_row, preceding| match offset {
            Node::None if has(current_row) => Ok(FrameBound::CurrentRow),
            Node::None => Ok(FrameBound::Unbounded),
            _ => self.frame_offset(offset, unit, has(preceding), order),
        };
        let bounds = [
            bound(
                definition.start_offset(),
                raw::FRAMEOPTION_START_CURRENT_ROW,
                raw::FRAMEOPTION_START_OFFSET_PRECEDING,
            )?,
            bound(
                definition.end_offset(),
                raw::FRAMEOPTION_END_CURRENT_ROW,
                raw::FRAMEOPTION_END_OFFSET_PRECEDING,
            )?,
        ];
        let exclusions = [
            (raw::FRAMEOPTION_EXCLUDE_CURRENT_ROW, Exclusion::CurrentRow),
            (raw::FRAMEOPTION_EXCLUDE_GROUP, Exclusion::Group),
            (raw::FRAMEOPTION_EXCLUDE_TIES, Exclusion::Ties),
        ];
        let exclusion =
            exclusions.into_iter().find(|it| has(it.0)).map_or(Exclusion::None, |it| it.1);
        Ok(Frame { unit, bounds, exclusion })
    }

    fn frame_offset(
        &mut self,
        node: Node<'_>,
        unit: FrameUnit,
        is_back: bool,
        order: &[(Expr, SortOrder)],
    ) -> Result<FrameBound<Expr>> {
        let clause = Clause::Frame(unit);
        let construct = clause.name().trim_start_matches("window ");
        let distance = self.in_clause(clause, |binder| binder.expression(node))?;
        let in_range = match (unit, order) {
            (FrameUnit::Range, [(key, _)]) => {
                Some(range_function(key.ty.base(), &distance).at(distance.location)?)
            }
            (FrameUnit::Range, _) => {
                let message =
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column";
                return Err(windowing_error(message));
            }
            _ => None,
        };
        let ty = in_range.map_or(Type::Int8, |function| function.arguments[2]);
        let distance = self.coerce_argument(distance, ty, construct)?;
        if let Some(&(_, location)) = own_columns(&distance).first() {
            let message = format!("argument of {construct} must not contain variables");
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(location));
        }
        Ok(FrameBound::Offset { distance, is_back, in_range })
    }
}

/// The `in_range` for the offset's own type, or if that is unknown, for the column's.
pub(crate) fn range_function(column: Type, offset: &Expr) -> Result<&'static Function> {
    let mut all = functions_named("in_range").to_vec();
    all.retain(|function| function.arguments[0] == column);
    let message =
        format!("RANGE with offset PRECEDING/FOLLOWING is not supported for column type {column}");
    if all.is_empty() {
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    all.retain(|function| can_coerce(offset.ty, function.arguments[2], CastContext::Implicit));
    let preferred = if offset.ty == Type::Unknown { column } else { offset.ty };
    let chosen = all.iter().find(|function| function.arguments[2] == preferred).or(all.last());
    chosen.copied().ok_or_else(|| {
        let message = format!("{message} and offset type {}", offset.ty);
        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
            .with_hint("Cast the offset value to an appropriate type.")
    })
}

fn windowing_error(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::WINDOWING_ERROR, message)
}
