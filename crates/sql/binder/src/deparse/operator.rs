//! Operators, and the constructs that are shown as the operators that they stand for.

use super::Printer;
use super::phrase::{Connective, Form, Phrase, Precedence, Within, joined};
use super::query::Names;
use crate::error::{malformed, required};
use crate::expression::{can_coerce, common_of};
use crate::names::identifiers;
use crate::{Expr, ExprKind};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{A_Expr, SubLink};
use pg_raw_parse::raw::A_Expr_Kind::*;
use pg_raw_parse::raw::SubLinkType::*;
use unlatch_functions::{CastContext, Function};
use unlatch_types::{Result, Type, Typmod};

impl Printer<'_, '_> {
    pub(super) fn operation(&mut self, node: &A_Expr) -> Result<Phrase> {
        let name = identifiers(node.name())?;
        match (node.kind, node.lexpr(), node.rexpr()) {
            (AEXPR_OP, Node::None, operand) => self.prefixed(&name, operand),
            (AEXPR_OP, row @ Node::RowExpr(_), Node::SubLink(link))
                if link.sub_link_type == EXPR_SUBLINK =>
            {
                self.compared_with_query(row, &name, link)
            }
            (AEXPR_OP | AEXPR_LIKE | AEXPR_ILIKE | AEXPR_SIMILAR, left, right) => {
                let operands = [self.expression(left)?, self.expression(right)?];
                self.infix(&name, operands)
            }
            (AEXPR_DISTINCT | AEXPR_NOT_DISTINCT, ..) => self.distinct_from(node),
            (AEXPR_NULLIF, left, right) => {
                let operands = [self.expression(left)?, self.expression(right)?];
                let (_, operands) = self.converted(&name, operands)?;
                let text = format!("NULLIF({})", joined(&operands));
                self.phrase(Node::A_Expr(node), text, Form::Keyword)
            }
            (AEXPR_IN, ..) => self.in_list(&name, node),
            (AEXPR_OP_ANY | AEXPR_OP_ALL, left, right) => {
                let (value, array) = (self.expression(left)?, self.expression(right)?);
                self.over_array(&name, node.kind == AEXPR_OP_ALL, value, array)
            }
            _ => self.between(node),
        }
    }

    /// The one that the binder chooses for operands of these types.
    pub(super) fn operator(&mut self, name: &[&str], given: &[Type]) -> Result<&'static Function> {
        let stand_ins = given.iter().map(|&ty| Expr::null(ty)).collect();
        match self.binder.operator(name, stand_ins)?.kind {
            ExprKind::Call { function, .. } => Ok(function),
            _ => Err(malformed()),
        }
    }

    fn converted(
        &mut self,
        name: &[&str],
        [left, right]: [Phrase; 2],
    ) -> Result<(&'static Function, [Phrase; 2])> {
        let operator = self.operator(name, &[left.ty, right.ty])?;
        let left = self.coerced(left, operator.arguments[0])?;
        Ok((operator, [left, self.coerced(right, operator.arguments[1])?]))
    }

    fn prefixed(&mut self, name: &[&str], operand: Node<'_>) -> Result<Phrase> {
        let operand = self.expression(operand)?;
        let operator = self.operator(name, &[operand.ty])?;
        let operand = self.coerced(operand, operator.arguments[0])?;
        let symbol = self.operator_name(operator, name)?;
        let text = self.enclosed(format!("{symbol} {}", self.operand(&operand, Within::Other)));
        Ok(Phrase::new(text, Form::Operator(Precedence::Other), (operator.result, Typmod::NONE)))
    }

    fn infix(&mut self, name: &[&str], operands: [Phrase; 2]) -> Result<Phrase> {
        if let Some(pairs) = row_pairs(&operands) {
            return self.compared_rows(name, pairs);
        }
        self.binary(name, operands)
    }

    fn binary(&mut self, name: &[&str], operands: [Phrase; 2]) -> Result<Phrase> {
        let (operator, [left, right]) = self.converted(name, operands)?;
        let symbol = self.operator_name(operator, name)?;
        let precedence = Precedence::of(&symbol);
        let left = self.operand(&left, Within::LeftOf(precedence));
        let right = self.operand(&right, Within::RightOf(precedence));
        let text = self.enclosed(format!("{left} {symbol} {right}"));
        Ok(Phrase::new(text, Form::Operator(precedence), (operator.result, Typmod::NONE)))
    }

    fn compared_rows(&mut self, name: &[&str], pairs: Vec<[Phrase; 2]>) -> Result<Phrase> {
        let symbol = *required(name.last())?;
        if pairs.len() == 1 || matches!(symbol, "=" | "<>") {
            let tests = pairs.into_iter().map(|pair| self.binary(name, pair));
            let tests = tests.collect::<Result<Vec<_>>>()?;
            let connective = if symbol == "=" { Connective::And } else { Connective::Or };
            return Ok(self.connect(connective, &tests));
        }
        let pairs = pairs.into_iter().map(|pair| Ok(self.converted(name, pair)?.1));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let [left, right] = [0, 1].map(|side| joined(pairs.iter().map(|pair| &pair[side])));
        Ok(Phrase::boolean(format!("(ROW({left}) {symbol} ROW({right}))"), Form::Loose))
    }

    fn distinct_from(&mut self, node: &A_Expr) -> Result<Phrase> {
        let is_negated = node.kind == AEXPR_NOT_DISTINCT;
        let is_null = |node| matches!(node, Node::A_Const(constant) if constant.isnull);
        let sides = [(node.rexpr(), node.lexpr()), (node.lexpr(), node.rexpr())];
        if let Some((_, other)) = sides.into_iter().find(|&(one, _)| is_null(one)) {
            let value = self.expression(other)?;
            let words = match (value.ty.is_composite(), is_negated) {
                (true, true) => "IS NOT DISTINCT FROM NULL",
                (true, false) => "IS DISTINCT FROM NULL",
                (false, true) => "IS NULL",
                (false, false) => "IS NOT NULL",
            };
            return Ok(self.test(&value, words));
        }
        let operands = [self.expression(node.lexpr())?, self.expression(node.rexpr())?];
        let mut tests = Vec::new();
        for pair in row_pairs(&operands).unwrap_or_else(|| vec![operands]) {
            let (_, [left, right]) = self.converted(&["="], pair)?;
            let words = format!("IS DISTINCT FROM {}", self.operand(&right, Within::Other));
            tests.push(self.test(&left, &words));
        }
        let differs = self.chain(Connective::Or, tests)?;
        Ok(if is_negated { self.connect(Connective::Not, &[differs]) } else { differs })
    }

    /// Joins them two at a time.
    fn chain(&self, connective: Connective, tests: Vec<Phrase>) -> Result<Phrase> {
        required(tests.into_iter().reduce(|left, right| self.connect(connective, &[left, right])))
    }

    /// The items that use no column of the query make an array, if several can share a type.
    fn in_list(&mut self, name: &[&str], node: &A_Expr) -> Result<Phrase> {
        let value = self.expression(node.lexpr())?;
        let mut items = Vec::new();
        for item in required(node.rexpr().as_node_list())? {
            items.push(self.watching_columns(|printer| printer.expression(item))?);
        }
        let fixed = items.iter().filter(|(_, varies)| !varies).map(|(item, _)| item.ty);
        let mut types = [value.ty].into_iter().chain(fixed.clone());
        let shared = common_of(types.clone()).ok().filter(|&ty| {
            let has_array = ty != Type::Record && !matches!(ty, Type::Array(_));
            let is_common = types.all(|each| can_coerce(each, ty, CastContext::Implicit));
            has_array && is_common && fixed.count() > 1
        });
        let (is_negated, mut tests) = (name == ["<>"], Vec::new());
        if let Some(ty) = shared {
            let fixed =
                items.extract_if(.., |(_, varies)| !*varies).map(|(item, _)| item).collect();
            let array = self.array_of(fixed, ty)?;
            tests.push(self.over_array(name, is_negated, value.clone(), array)?);
        }
        for (item, _) in items {
            tests.push(self.infix(name, [value.clone(), item])?);
        }
        self.chain(if is_negated { Connective::And } else { Connective::Or }, tests)
    }

    fn over_array(
        &mut self,
        name: &[&str],
        is_all: bool,
        value: Phrase,
        array: Phrase,
    ) -> Result<Phrase> {
        let element = array.ty.element().unwrap_or(Type::Unknown);
        let operator = self.operator(name, &[value.ty, element])?;
        let value = self.coerced(value, operator.arguments[0])?;
        let array = self.coerced(array, operator.arguments[1].uncollated().array_or_self())?;
        let mut elements = self.operand(&array, Within::Other);
        if matches!(array.form, Form::Test { is_scalar_query: true }) {
            // Without the cast it would be read as a comparison with each row.
            elements += &format!("::{}", self.type_name(array.ty, array.typmod));
        }
        let (value, symbol) =
            (self.operand(&value, Within::Other), self.operator_name(operator, name)?);
        let text = format!("{value} {symbol} {} ({elements})", if is_all { "ALL" } else { "ANY" });
        Ok(Phrase::boolean(self.enclosed(text), Form::Loose))
    }

    fn between(&mut self, node: &A_Expr) -> Result<Phrase> {
        let value = self.expression(node.lexpr())?;
        let bounds = self.expressions(required(node.rexpr().as_node_list())?)?;
        let [low, high] = &bounds[..] else { return Err(malformed()) };
        let (symbols, inner, outer) = match node.kind {
            AEXPR_NOT_BETWEEN | AEXPR_NOT_BETWEEN_SYM => {
                (["<", ">"], Connective::Or, Connective::And)
            }
            _ => ([">=", "<="], Connective::And, Connective::Or),
        };
        let is_symmetric = matches!(node.kind, AEXPR_BETWEEN_SYM | AEXPR_NOT_BETWEEN_SYM);
        let mut ranges = Vec::new();
        for [first, last] in
            [[low, high], [high, low]].into_iter().take(1 + usize::from(is_symmetric))
        {
            let first = self.infix(&symbols[..1], [value.clone(), first.clone()])?;
            let last = self.infix(&symbols[1..], [value.clone(), last.clone()])?;
            ranges.push(self.connect(inner, &[first, last]));
        }
        Ok(self.connect(outer, &ranges))
    }

    pub(super) fn subquery(&mut self, link: &SubLink) -> Result<Phrase> {
        let node = Node::SubLink(link);
        let (opening, closing) = match link.sub_link_type {
            EXISTS_SUBLINK => ("(EXISTS (", "))"),
            ARRAY_SUBLINK => ("ARRAY(", ")"),
            EXPR_SUBLINK => ("(", ")"),
            _ => {
                let name = identifiers(link.oper_name())?;
                let name = if name.is_empty() { &["="][..] } else { &name };
                return self.compared_with_query(link.testexpr(), name, link);
            }
        };
        let query = self.statement(link.subselect(), Names::Unseen)?;
        let form = Form::Test { is_scalar_query: link.sub_link_type == EXPR_SUBLINK };
        self.phrase(node, format!("{opening}{query}{closing}"), form)
    }

    fn compared_with_query(
        &mut self,
        left: Node<'_>,
        name: &[&str],
        link: &SubLink,
    ) -> Result<Phrase> {
        let values = match left {
            Node::RowExpr(row) => self.expanded_list(row.args())?,
            node => vec![self.expression(node)?],
        };
        let Node::SelectStmt(query) = link.subselect() else { return Err(malformed()) };
        let (mut converted, mut symbol) = (Vec::new(), String::new());
        for (value, column) in values.into_iter().zip(self.output_note(query)?) {
            let other = if column.ty == Type::Unknown { Type::Text } else { column.ty };
            let operator = self.operator(name, &[value.ty, other])?;
            symbol = self.operator_name(operator, name)?;
            converted.push(self.coerced(value, operator.arguments[0])?);
        }
        let left = match &converted[..] {
            [only] => only.text.clone(),
            all => format!("({})", joined(all)),
        };
        let words = match link.sub_link_type {
            ANY_SUBLINK if symbol == "=" => "IN".to_owned(),
            ANY_SUBLINK => format!("{symbol} ANY"),
            ALL_SUBLINK => format!("{symbol} ALL"),
            _ => symbol,
        };
        let query = self.statement(link.subselect(), Names::Unseen)?;
        Ok(Phrase::boolean(format!("({left} {words} ({query}))"), Form::TEST))
    }
}

/// The fields of two rows that are written out.
fn row_pairs(operands: &[Phrase; 2]) -> Option<Vec<[Phrase; 2]>> {
    let [Form::Row(left), Form::Row(right)] = [&operands[0].form, &operands[1].form] else {
        return None;
    };
    Some(left.iter().zip(right).map(|(left, right)| [left.clone(), right.clone()]).collect())
}
