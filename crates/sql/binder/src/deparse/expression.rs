//! Expressions other than operators and calls.

use super::notes::Key;
use super::phrase::{Connective, Form, Phrase, Within, joined};
use super::{Printer, SMALL_STEP};
use crate::error::{malformed, required};
use crate::expression::{common_of, resolve_type};
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{A_ArrayExpr, A_Indices, BooleanTest, CaseExpr, TypeCast};
use pg_raw_parse::raw::{BoolExprType, BoolTestType, MinMaxOp, NullTestType};
use unlatch_types::{Category, Result, Shape, SqlError, Type, Typmod};

impl Printer<'_, '_> {
    /// As it is before its place converts it.
    pub(super) fn expression(&mut self, node: Node<'_>) -> Result<Phrase> {
        SqlError::check_stack()?;
        // ORDER BY spells out a column again, which nested queries could do without end.
        self.binder.count_repeated(1)?;
        match node {
            Node::A_Const(constant) => self.literal(constant),
            Node::ColumnRef(column) => self.column_reference(column),
            Node::ParamRef(used) => required(self.parameter(|at, _| at == used.number as usize)),
            Node::TypeCast(cast) => self.written_cast(cast),
            Node::A_Expr(operation) => self.operation(operation),
            Node::FuncCall(call) => self.call(call),
            Node::SQLValueFunction(keyword) => self.keyword_function(keyword),
            Node::BoolExpr(it) => self.connective(it.boolop, it.args()),
            Node::NullTest(test) => {
                let value = self.expression(test.arg())?;
                let negation = if test.nulltesttype == NullTestType::IS_NULL { "" } else { "NOT " };
                Ok(self.test(&value, &format!("IS {negation}NULL")))
            }
            Node::BooleanTest(test) => self.boolean_test(test),
            Node::CaseExpr(case) => self.case(case, self.type_of(node)?),
            Node::CoalesceExpr(it) => self.alternatives(node, "COALESCE", it.args()),
            Node::MinMaxExpr(it) => {
                let name = if it.op == MinMaxOp::IS_GREATEST { "GREATEST" } else { "LEAST" };
                self.alternatives(node, name, it.args())
            }
            Node::GroupingFunc(call) => {
                let text = format!("GROUPING({})", joined(&self.expressions(call.args())?));
                Ok(Phrase::new(text, Form::Closed, (Type::Int4, Typmod::NONE)))
            }
            Node::SetToDefault(_) => {
                Ok(Phrase::new("DEFAULT".into(), Form::Closed, (Type::Unknown, Typmod::NONE)))
            }
            Node::MergeSupportFunc(_) => {
                Ok(Phrase::new("MERGE_ACTION()".into(), Form::Closed, (Type::Text, Typmod::NONE)))
            }
            Node::A_ArrayExpr(array) => self.array(array, None),
            Node::A_Indirection(path) => {
                let value = self.expression(path.arg())?;
                self.follow(value, &path.indirection().iter().collect::<Vec<_>>())
            }
            Node::RowExpr(row) => {
                let fields = self.expanded_list(row.args())?;
                let ty = self.type_of(node).unwrap_or((Type::Record, Typmod::NONE));
                Ok(Phrase::new(format!("ROW({})", joined(&fields)), Form::Row(fields), ty))
            }
            Node::CollateClause(clause) => {
                let value = self.expression(clause.arg())?;
                let value = self.resolved(value)?;
                let collation = self.binder.pinned_collation(clause)?;
                let name = collation.sql_name(self.binder.environment.context().names());
                let text = format!("{} COLLATE {name}", self.operand(&value, Within::Other));
                Ok(Phrase { text: self.enclosed(text), form: Form::Loose, ..value })
            }
            Node::JsonFuncExpr(call) => self.json_query(call),
            Node::SubLink(link) => self.subquery(link),
            _ => self.json_expression(node),
        }
    }

    pub(super) fn expressions(&mut self, nodes: &NodeList) -> Result<Vec<Phrase>> {
        nodes.iter().map(|node| self.expression(node)).collect()
    }

    /// For a place that shows its implicit cast.
    pub(super) fn expression_as(&mut self, node: Node<'_>, ty: Type) -> Result<Phrase> {
        let phrase = self.expression(node)?;
        self.coerced(phrase, ty)
    }

    /// For a clause, which shows none.
    pub(super) fn argument(&mut self, node: Node<'_>, ty: Type) -> Result<Phrase> {
        let phrase = self.expression(node)?;
        self.quietly(phrase, ty, Typmod::NONE)
    }

    pub(super) fn type_of(&self, node: Node<'_>) -> Result<(Type, Typmod)> {
        required(Key::of(node).and_then(|key| self.notes.types.get(&key)).copied())
    }

    pub(super) fn phrase(&self, node: Node<'_>, text: String, form: Form) -> Result<Phrase> {
        Ok(Phrase::new(text, form, self.type_of(node)?))
    }

    fn written_cast(&mut self, cast: &TypeCast) -> Result<Phrase> {
        let (to, typmod) = resolve_type(self.binder, required(cast.type_name())?)?;
        let value = match (cast.arg(), to.base_with_typmod(typmod)) {
            (Node::A_ArrayExpr(array), target @ (Type::Array(_), _)) => {
                self.array(array, Some(target))?
            }
            (other, _) => self.expression(other)?,
        };
        self.cast(value, to, typmod)
    }

    fn connective(&mut self, kind: BoolExprType::Type, nodes: &NodeList) -> Result<Phrase> {
        let operands = nodes.iter().map(|node| self.argument(node, Type::Bool));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let connective = match kind {
            BoolExprType::AND_EXPR => Connective::And,
            BoolExprType::OR_EXPR => Connective::Or,
            _ => Connective::Not,
        };
        Ok(self.connect(connective, &operands))
    }

    pub(super) fn connect(&self, connective: Connective, operands: &[Phrase]) -> Phrase {
        let texts = operands.iter().map(|it| self.operand(it, Within::Connective(connective)));
        let texts: Vec<_> = texts.collect();
        let text = match connective {
            Connective::Not => format!("NOT {}", texts.concat()),
            _ if let [only] = operands => return only.clone(),
            Connective::And => texts.join(" AND "),
            Connective::Or => texts.join(" OR "),
        };
        Phrase::boolean(self.enclosed(text), Form::Connective(connective))
    }

    pub(super) fn test(&self, value: &Phrase, words: &str) -> Phrase {
        let text = format!("{} {words}", self.operand(value, Within::Other));
        Phrase::boolean(self.enclosed(text), Form::TEST)
    }

    fn boolean_test(&mut self, test: &BooleanTest) -> Result<Phrase> {
        let value = self.argument(test.arg(), Type::Bool)?;
        let words = match test.booltesttype {
            BoolTestType::IS_TRUE => "IS TRUE",
            BoolTestType::IS_NOT_TRUE => "IS NOT TRUE",
            BoolTestType::IS_FALSE => "IS FALSE",
            BoolTestType::IS_NOT_FALSE => "IS NOT FALSE",
            BoolTestType::IS_UNKNOWN => "IS UNKNOWN",
            _ => "IS NOT UNKNOWN",
        };
        Ok(self.test(&value, words))
    }

    fn case(&mut self, case: &CaseExpr, result: (Type, Typmod)) -> Result<Phrase> {
        let branches = self.indented(SMALL_STEP, |printer| printer.branches(case, result.0))?;
        let (first, last) = (self.line(0, 0), self.line_or_blank());
        Ok(Phrase::new(format!("{first}CASE{branches}{last}END"), Form::Closed, result))
    }

    fn branches(&mut self, case: &CaseExpr, ty: Type) -> Result<String> {
        let subject = match case.arg() {
            Node::None => None,
            node => Some(self.expression(node).and_then(|it| self.resolved(it))?),
        };
        let mut text = subject.as_ref().map_or(String::new(), |it| format!(" {}", it.text));
        let line = self.line_or_blank();
        for branch in case.args() {
            let Node::CaseWhen(branch) = branch else { return Err(malformed()) };
            let when = self.expression(branch.expr())?;
            let compared = match &subject {
                Some(subject) => self.operator(&["="], &[subject.ty, when.ty])?.arguments[1],
                None => Type::Bool,
            };
            let when = self.quietly(when, compared, Typmod::NONE)?;
            let then = self.expression_as(branch.result(), ty)?;
            text += &format!("{line}WHEN {} THEN {}", when.text, then.text);
        }
        let otherwise = match case.defresult() {
            Node::None => self.null(ty)?,
            node => self.expression_as(node, ty)?,
        };
        Ok(format!("{text}{line}ELSE {}", otherwise.text))
    }

    fn null(&mut self, ty: Type) -> Result<Phrase> {
        let null = self.constant(unlatch_types::Datum::Null, ty.base(), Typmod::NONE);
        self.coerced(null, ty)
    }

    fn alternatives(&mut self, node: Node<'_>, name: &str, values: &NodeList) -> Result<Phrase> {
        let (ty, _) = self.type_of(node)?;
        let values = values.iter().map(|value| self.expression_as(value, ty));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.phrase(node, format!("{name}({})", joined(&values)), Form::Keyword)
    }

    /// `target` is the type that a cast around it names: the elements are cast instead.
    fn array(&mut self, node: &A_ArrayExpr, target: Option<(Type, Typmod)>) -> Result<Phrase> {
        SqlError::check_stack()?;
        let item = |node| match node {
            Node::A_ArrayExpr(inner) => self.array(inner, target),
            _ => self.expression(node),
        };
        let items = node.elements().iter().map(item).collect::<Result<Vec<_>>>()?;
        let Some((ty, typmod)) = target else {
            let each = required(common_of(items.iter().map(|item| item.ty)).ok())?;
            return self.array_of(items, each);
        };
        if items.is_empty() {
            let text = format!("ARRAY[]::{}", self.type_name(ty, Typmod::NONE));
            return Ok(Phrase::new(text, Form::Closed, (ty, Typmod::NONE)));
        }
        let is_stack = items.iter().any(|item| matches!(item.ty, Type::Array(_)));
        let each = if is_stack { ty } else { required(ty.element())? };
        let items = items.into_iter().map(|item| self.cast(item, each, typmod));
        let items = items.collect::<Result<_>>()?;
        self.array_of(items, each)
    }

    pub(super) fn array_of(&mut self, items: Vec<Phrase>, each: Type) -> Result<Phrase> {
        let items = items.into_iter().map(|item| self.coerced(item, each));
        let items = items.collect::<Result<Vec<_>>>()?;
        let mut typmods = items.iter().map(|item| item.typmod);
        let typmod = typmods.next().filter(|&first| typmods.all(|other| other == first));
        let ty = (each.array_or_self(), typmod.unwrap_or_default());
        Ok(Phrase::new(format!("ARRAY[{}]", joined(&items)), Form::Closed, ty))
    }

    /// A list of values in which `table.*` stands for several.
    pub(super) fn expanded_list(&mut self, nodes: &NodeList) -> Result<Vec<Phrase>> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            for target in self.expansion(node)? {
                values.push(self.target(&target)?);
            }
        }
        Ok(values)
    }

    pub(super) fn follow(&mut self, mut value: Phrase, mut steps: &[Node<'_>]) -> Result<Phrase> {
        while let Some(first) = steps.first() {
            let indices: Vec<&A_Indices> =
                steps.iter().map_while(|&step| step.try_into().ok()).collect();
            steps = &steps[indices.len().max(1)..];
            value = match first.as_str() {
                Some(name) => self.field(value, name)?,
                None => self.subscripted(value, &indices)?,
            };
        }
        Ok(value)
    }

    fn subscripted(&mut self, value: Phrase, all: &[&A_Indices]) -> Result<Phrase> {
        let (base, typmod) = value.ty.base_with_typmod(value.typmod);
        let is_slice = all.iter().any(|indices| indices.is_slice);
        let mut text = match value.form {
            Form::Column | Form::Field => value.text,
            _ => format!("({})", value.text),
        };
        for indices in all {
            let mut bound = |node| match node {
                Node::None => Ok::<_, SqlError>(String::new()),
                _ => {
                    let index = self.expression(node)?;
                    let is_key = base == Type::Hstore
                        || base == Type::Jsonb && index.ty.category() != Category::Numeric;
                    let ty = if is_key { Type::Text } else { Type::Int4 };
                    Ok(self.quietly(index, ty, Typmod::NONE)?.text)
                }
            };
            let (lower, upper) = (bound(indices.lidx())?, bound(indices.uidx())?);
            text += &match (indices.is_slice, is_slice) {
                (true, _) => format!("[{lower}:{upper}]"),
                (false, true) => format!("[1:{upper}]"),
                (false, false) => format!("[{upper}]"),
            };
        }
        let part = if base == Type::Hstore { Some(Type::Text) } else { base.element() };
        let ty = part.filter(|_| !is_slice).unwrap_or(base);
        Ok(Phrase::new(text, Form::Subscript, (ty, typmod)))
    }

    /// `name` is the one in the stored text.
    pub(super) fn field(&mut self, row: Phrase, name: &str) -> Result<Phrase> {
        let shape = required(Shape::of(row.ty, row.typmod))?;
        let (place, field) = required(self.binder.known_field(shape, name))?;
        let current = self.binder.environment.catalog().type_with_oid(shape.composite_type().oid());
        let name = &current.and_then(|ty| ty.fields()?.all().get(place)).unwrap_or(field).name;
        let text = match row.form {
            Form::Field | Form::Subscript => row.text,
            _ => format!("({})", row.text),
        };
        let text = format!("{text}.{}", quote_identifier(name));
        Ok(Phrase::new(text, Form::Field, (field.ty, field.typmod)))
    }
}
