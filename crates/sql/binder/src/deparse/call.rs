//! Calls of functions and aggregates.

use super::notes::Key;
use super::phrase::{Form, Phrase, Within, is_computed, joined};
use super::{Printer, quoted_name};
use crate::error::required;
use crate::expression::parameter_type;
use crate::names::identifiers;
use crate::query::column_name;
use crate::{Location, Names, quote_identifier};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{FuncCall, SQLValueFunction, WindowDef};
use pg_raw_parse::raw::CoercionForm::COERCE_SQL_SYNTAX;
use unlatch_catalog::{Program, TEMPORARY_ALIAS};
use unlatch_functions::{Function, RANGE_CONSTRUCTOR};
use unlatch_types::{Oid, Result, Type, Typmod};

impl Printer<'_, '_> {
    pub(super) fn call(&mut self, call: &FuncCall) -> Result<Phrase> {
        let (node, written) = (Node::FuncCall(call), identifiers(call.funcname())?);
        let Some(&function) = self.notes.functions.get(&Key::at(call)) else {
            return self.other_notation(call, &written);
        };
        let is_special = call.funcformat == COERCE_SQL_SYNTAX
            && (function.name, function.arguments) != ("substring", &[Type::Text; 2]);
        if is_special {
            let arguments = call.args().iter().enumerate();
            let arguments =
                arguments.map(|(at, it)| self.argument(it, parameter_type(function, at)));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            let text = self.special_syntax(required(written.last())?, &arguments);
            return self.phrase(node, required(text)?, Form::Call);
        }
        let listed = joined(&self.arguments(call, function)?);
        let grouped = function.arguments.get(call.args().len()..).filter(|_| call.agg_within_group);
        let order = self.sort_list(call.agg_order(), grouped.unwrap_or_default())?.join(", ");
        let distinct = if call.agg_distinct { "DISTINCT " } else { "" };
        let mut text = self.function_name(function, &written)?;
        text += &match () {
            _ if call.agg_star => "(*)".to_owned(),
            _ if call.agg_within_group => format!("({listed}) WITHIN GROUP (ORDER BY {order})"),
            _ if order.is_empty() => format!("({distinct}{listed})"),
            _ => format!("({distinct}{listed} ORDER BY {order})"),
        };
        text += &self.aggregate_clauses(call.agg_filter(), call.over())?;
        self.phrase(node, text, Form::Call)
    }

    pub(super) fn aggregate_clauses(
        &mut self,
        filter: Node<'_>,
        over: Option<&WindowDef>,
    ) -> Result<String> {
        let filter = self.condition(filter)?.map(|it| format!(" FILTER (WHERE {it})"));
        let over =
            over.map(|window| self.over(window)).transpose()?.map(|it| format!(" OVER {it}"));
        Ok(filter.into_iter().chain(over).collect())
    }

    fn function_name(&self, function: &Function, written: &[&str]) -> Result<String> {
        match (function.routine, function.result.defined()) {
            (Some(routine), _) => self.program_name(routine.oid),
            (_, Some(_)) if function.name == RANGE_CONSTRUCTOR.name => {
                Ok(self.type_name(function.result, Typmod::NONE))
            }
            _ => {
                let prefix = self.binder.names().member_prefix(function.extension);
                Ok(prefix + &quote_identifier(required(written.last())?))
            }
        }
    }

    pub(super) fn operator_name(&self, operator: &Function, written: &[&str]) -> Result<String> {
        let symbol = required(written.last())?;
        if let Some(oid) = self.binder.pinned_operator(symbol, operator) {
            return self.program_name(oid);
        }
        Ok(match &*self.binder.names().member_prefix(operator.extension) {
            "" => symbol.to_string(),
            prefix => format!("OPERATOR({prefix}{symbol})"),
        })
    }

    /// That of a routine or an operator, with its schema unless the search path leads to it.
    pub(super) fn program_name(&self, oid: Oid) -> Result<String> {
        let Names { catalog, path } = self.binder.names();
        let program = required(catalog.program(oid))?;
        let (name, key) = (program.name(), program.unique_name());
        let mut rivals = path.schemas().flat_map(|schema| catalog.programs_named(schema, name));
        let schema = required(catalog.schema(program.container()))?;
        let is_visible = !schema.is_temporary()
            && rivals.find(|it| it.unique_name() == key).is_some_and(|it| it.oid() == oid);
        let schema = if schema.is_temporary() { TEMPORARY_ALIAS } else { &schema.name };
        Ok(match (program, is_visible) {
            (Program::Operator(_), true) => name.to_owned(),
            (Program::Operator(_), false) => {
                format!("OPERATOR({}.{name})", quote_identifier(schema))
            }
            (_, true) => quote_identifier(name),
            (_, false) => quoted_name(&[schema, name]),
        })
    }

    /// `type(value)` for a cast, or `field(row)`.
    fn other_notation(&mut self, call: &FuncCall, written: &[&str]) -> Result<Phrase> {
        let value = self.expression(required(call.args().first())?)?;
        let name = required(written.last())?;
        if value.ty.is_composite() {
            return self.field(value, name);
        }
        let ty = self.binder.pinned_type(written, Location(call.location))?;
        if value.ty == Type::Unknown || !is_computed(value.ty, ty) {
            return self.cast(value, ty, Typmod::NONE);
        }
        let text = format!("{}({})", quote_identifier(name), value.text);
        Ok(Phrase::new(text, Form::Call, (ty, Typmod::NONE)))
    }

    fn arguments(&mut self, call: &FuncCall, function: &Function) -> Result<Vec<Phrase>> {
        let mut nodes: Vec<_> = call.args().iter().collect();
        // The last arguments of a variadic function are an array, unless they may differ in type.
        let declared = function.declared();
        let last = declared.arguments.len().saturating_sub(1);
        let is_packed =
            declared.variadic && declared.arguments[last] != Type::Any && !call.func_variadic;
        let packed = nodes.split_off(if is_packed { last.min(nodes.len()) } else { nodes.len() });
        let arguments = nodes.into_iter().enumerate().map(|(at, it)| self.passed(it, function, at));
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
        if !packed.is_empty() {
            let ty = parameter_type(function, last);
            let each = if function.routine.is_some() { required(ty.element())? } else { ty };
            let elements = packed.iter().map(|&it| self.expression(it)).collect::<Result<_>>()?;
            arguments.push(self.array_of(elements, each.uncollated())?);
        }
        if declared.variadic && call.func_variadic || !packed.is_empty() {
            required(arguments.last_mut())?.text.insert_str(0, "VARIADIC ");
        }
        Ok(arguments)
    }

    fn passed(&mut self, node: Node<'_>, function: &Function, position: usize) -> Result<Phrase> {
        if let Node::NamedArgExpr(named) = node {
            let name = required(named.name())?;
            let position = function.parameter_names.iter().position(|known| *known == name);
            let value = self.passed(named.arg(), function, required(position)?)?;
            return Ok(Phrase {
                text: format!("{} => {}", quote_identifier(name), value.text),
                ..value
            });
        }
        let converts_any = function.name == RANGE_CONSTRUCTOR.name || function.is_hypothetical();
        match parameter_type(function.declared(), position) {
            Type::Any if !converts_any => self.expression(node),
            _ => self.expression_as(node, parameter_type(function, position)),
        }
    }

    /// The functions that the standard spells with keywords.
    fn special_syntax(&self, name: &str, arguments: &[Phrase]) -> Option<String> {
        let texts: Vec<_> = arguments.iter().map(|argument| &*argument.text).collect();
        let operand = |at: usize| self.operand(&arguments[at], Within::Other);
        let word = |at: usize| match &arguments[at].form {
            Form::Constant(bare) => bare.trim_matches('\''),
            _ => texts[at],
        };
        Some(match (name, &texts[..]) {
            ("timezone", [_, _]) => format!("({} AT TIME ZONE {})", operand(1), operand(0)),
            ("timezone", [_]) => format!("({} AT LOCAL)", operand(0)),
            ("overlaps", [a, b, c, d]) => format!("(({a}, {b}) OVERLAPS ({c}, {d}))"),
            ("extract", [_, value]) => format!("EXTRACT({} FROM {value})", word(0)),
            ("is_normalized", [_]) => format!("({} IS NORMALIZED)", operand(0)),
            ("is_normalized", [_, _]) => format!("({} IS {} NORMALIZED)", operand(0), word(1)),
            ("normalize", [value]) => format!("NORMALIZE({value})"),
            ("normalize", [value, _]) => format!("NORMALIZE({value}, {})", word(1)),
            ("pg_collation_for", [value]) => format!("COLLATION FOR ({value})"),
            ("overlay", [value, new, from, length @ ..]) => {
                let length: String = length.iter().map(|it| format!(" FOR {it}")).collect();
                format!("OVERLAY({value} PLACING {new} FROM {from}{length})")
            }
            ("position", [value, sought]) => format!("POSITION(({sought}) IN ({value}))"),
            ("substring", [value, pattern, escape]) if arguments[1].ty == Type::Text => {
                format!("SUBSTRING({value} SIMILAR {pattern} ESCAPE {escape})")
            }
            ("substring", [value, from]) => format!("SUBSTRING({value} FROM {from})"),
            ("substring", [value, from, to]) => format!("SUBSTRING({value} FROM {from} FOR {to})"),
            ("btrim" | "ltrim" | "rtrim", [value, characters @ ..]) => {
                let ends = [("ltrim", "LEADING"), ("rtrim", "TRAILING")];
                let end = ends.iter().find(|end| end.0 == name).map_or("BOTH", |end| end.1);
                let characters: String = characters.iter().map(|it| format!(" {it}")).collect();
                format!("TRIM({end}{characters} FROM {value})")
            }
            ("system_user", []) => "SYSTEM_USER".to_owned(),
            _ => return None,
        })
    }

    pub(super) fn keyword_function(&mut self, keyword: &SQLValueFunction) -> Result<Phrase> {
        let node = Node::SQLValueFunction(keyword);
        let mut text = column_name(node).to_ascii_uppercase();
        if keyword.typmod >= 0 {
            text += &format!("({})", self.type_of(node)?.1.0);
        }
        self.phrase(node, text, Form::Keyword)
    }
}
