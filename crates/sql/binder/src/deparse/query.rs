//! Queries: SELECT, VALUES and set operations.

use super::column::{Target, columns_of};
use super::notes::{Key, SourceNote};
use super::order::{direction, without_repeats};
use super::phrase::{Form, Phrase, joined};
use super::{Level, Printer, SMALL_STEP, STEP, is_multiline, starts_line};
use crate::error::required;
use crate::query::{is_bare_operation, reference_parts};
use crate::{OutputColumn, quote_identifier};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{ResTarget, SelectStmt};
use pg_raw_parse::raw::LimitOption;
use pg_raw_parse::raw::SetOperation::{SETOP_INTERSECT, SETOP_NONE, SETOP_UNION};
use pg_raw_parse::{ConstValue, Node};
use unlatch_types::{Result, SqlError, Type, Typmod};

/// What a query's columns are called, and whether anyone sees that.
#[derive(Clone, Copy)]
pub(super) enum Names<'a> {
    Unseen,
    Own,
    OfView(&'a [String]),
    /// A view's, in a later side of a set operation.
    Repeated(&'a [String]),
}

/// A query's select list.
pub(super) struct Outputs<'t> {
    targets: Vec<Target<'t>>,
    /// Under the names that the text knows, and in the types that untyped literals get.
    columns: Vec<OutputColumn>,
}

impl<'n> Printer<'n, '_> {
    pub(super) fn statement(&mut self, node: Node<'_>, names: Names<'_>) -> Result<String> {
        match node {
            Node::SelectStmt(query) => self.select(query, names, None),
            _ => self.change(node, names),
        }
    }

    pub(super) fn output_note<T>(&self, query: &T) -> Result<&'n [OutputColumn]> {
        required(self.notes.outputs.get(&Key::at(query))).map(Vec::as_slice)
    }

    pub(super) fn in_level<T>(&mut self, print: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        SqlError::check_stack()?;
        self.levels.push(Level::default());
        let printed = print(self);
        self.levels.pop();
        printed
    }

    /// `types` are those that its untyped literals get, unless that is text.
    pub(super) fn select(
        &mut self,
        query: &SelectStmt,
        names: Names<'_>,
        types: Option<&[OutputColumn]>,
    ) -> Result<String> {
        self.in_level(|printer| {
            let sources: Vec<_> = query.from_clause().iter().collect();
            printer.name_sources(&sources)?;
            let with = printer.with_clause(query.with_clause())?;
            let mut columns = printer.output_note(query)?.to_vec();
            for (at, column) in columns.iter_mut().enumerate() {
                if column.ty == Type::Unknown {
                    column.ty = types.and_then(|all| all.get(at)).map_or(Type::Text, |it| it.ty);
                }
            }
            if query.op != SETOP_NONE {
                let text = printer.set_operation(query, names)?;
                let outputs = Outputs { targets: Vec::new(), columns };
                return Ok(with + &text + &printer.last_clauses(query, &outputs)?);
            }
            printer.indented(STEP, |printer| {
                let (text, outputs) = match query.values_lists().is_empty() {
                    true => printer.plain_select(query, &sources, columns, names)?,
                    false => printer.values(query, columns, names)?,
                };
                Ok(with + &text + &printer.last_clauses(query, &outputs)?)
            })
        })
    }

    fn set_operation(&mut self, query: &SelectStmt, names: Names<'_>) -> Result<String> {
        SqlError::check_stack()?;
        let (left, right) = (required(query.larg())?, required(query.rarg())?);
        let continues = (left.op, left.all) == (query.op, query.all);
        let left = match is_bare_operation(left) {
            true if continues => self.set_operation(left, names)? + &self.line_or_blank(),
            true => self.enclosed_operation(left, names)? + " ",
            false => self.set_side(left, query, names)? + &self.line_or_blank(),
        };
        let names = names.of_view().map_or(Names::Unseen, Names::Repeated);
        let right = match is_bare_operation(right) {
            true => self.enclosed_operation(right, names)?,
            false => self.line(0, 0) + &self.set_side(right, query, names)?,
        };
        let name = match query.op {
            SETOP_UNION => "UNION",
            SETOP_INTERSECT => "INTERSECT",
            _ => "EXCEPT",
        };
        Ok(format!("{left}{name} {}{right}", if query.all { "ALL " } else { "" }))
    }

    fn enclosed_operation(&mut self, query: &SelectStmt, names: Names<'_>) -> Result<String> {
        let text = self.indented(STEP, |printer| printer.set_operation(query, names))?;
        Ok(format!("({}{text}{})", self.line(STEP, 0), self.line(0, 0)))
    }

    fn set_side(&mut self, side: &SelectStmt, of: &SelectStmt, names: Names<'_>) -> Result<String> {
        let text = self.select(side, names, Some(self.output_note(of)?))?;
        let is_plain = side.op == SETOP_NONE
            && side.with_clause().is_none()
            && side.sort_clause().is_empty()
            && side.locking_clause().is_empty()
            && matches!((side.limit_count(), side.limit_offset()), (Node::None, Node::None));
        Ok(if is_plain { text } else { format!("({text})") })
    }

    /// It is shown as an item of FROM if a view gives its columns other names.
    fn values(
        &mut self,
        query: &SelectStmt,
        columns: Vec<OutputColumn>,
        names: Names<'_>,
    ) -> Result<(String, Outputs<'static>)> {
        let name = self.claim_name("*VALUES*")?;
        self.level()?.count = 1;
        self.level()?.subject = Some((String::new(), name.clone()));
        let types: Vec<_> = columns.iter().map(|column| (column.ty, Typmod::NONE)).collect();
        let rows = self.rows(query.values_lists(), &types)?;
        let source = SourceNote { name: None, columns: columns.clone(), table: None };
        let outputs = Outputs { targets: columns_of(None, &source), columns };
        let text = match names.of_view() {
            Some(given) if !given.iter().eq(source.columns.iter().map(|it| &it.name)) => {
                let list = self.target_list(" SELECT".to_owned(), &outputs, names)?;
                format!("{list}{}({rows}) {}", self.clause("FROM", 2), quote_identifier(&name))
            }
            _ => format!("{}{rows}", self.opening()),
        };
        Ok((text, outputs))
    }

    pub(super) fn rows(&mut self, lists: &NodeList, types: &[(Type, Typmod)]) -> Result<String> {
        let mut rows = Vec::new();
        for row in lists {
            let values = self.expanded_list(required(row.as_node_list())?)?.into_iter().zip(types);
            let values = values.map(|(it, &(ty, typmod))| Ok(self.quietly(it, ty, typmod)?.text));
            rows.push(format!("({})", values.collect::<Result<Vec<_>>>()?.join(",")));
        }
        Ok(format!("VALUES {}", rows.join(", ")))
    }

    pub(super) fn outputs<'t>(
        &mut self,
        items: impl Iterator<Item = &'t ResTarget>,
        all: &[Target<'static>],
        columns: Vec<OutputColumn>,
    ) -> Result<Outputs<'t>> {
        let mut targets = Vec::new();
        for item in items {
            match item.val() {
                Node::ColumnRef(it) if reference_parts(it)? == (Vec::new(), None) => {
                    targets.extend(all.iter().cloned());
                }
                node => targets.extend(self.expansion(node)?),
            }
        }
        Ok(Outputs { targets, columns })
    }

    fn plain_select<'t>(
        &mut self,
        query: &'t SelectStmt,
        sources: &[Node<'_>],
        columns: Vec<OutputColumn>,
        names: Names<'_>,
    ) -> Result<(String, Outputs<'t>)> {
        let all = sources.iter().map(|&it| self.all_columns(it)).collect::<Result<Vec<_>>>()?;
        let outputs = self.outputs(query.target_list().iter(), &all.concat(), columns)?;
        for (at, target) in outputs.targets.iter().enumerate() {
            let output = (outputs.name(at, names)?.to_owned(), self.place_of(target)?);
            self.level()?.outputs.push(output);
        }
        let windows = self.define_windows(query.window_clause())?;
        let start = format!("{}SELECT{}", self.opening(), self.distinct(query, &outputs)?);
        let mut text = self.target_list(start, &outputs, names)?;
        text += &self.sources("FROM", sources)?;
        text += &self.filter("WHERE", 1, query.where_clause())?;
        if !query.group_clause().is_empty() {
            text += &self.clause("GROUP BY", 1);
            text += if query.group_distinct { "DISTINCT " } else { "" };
            text += &self.group_by(query.group_clause(), &mut |printer, node| {
                printer.key(node, &outputs, |printer, target| printer.value(target, false))
            })?;
        }
        text += &self.filter("HAVING", 0, query.having_clause())?;
        if !windows.is_empty() {
            text += &(self.clause("WINDOW", 1) + &windows.join(", "));
        }
        Ok((text, outputs))
    }

    pub(super) fn condition(&mut self, node: Node<'_>) -> Result<Option<String>> {
        match node {
            Node::None => Ok(None),
            _ => Ok(Some(self.argument(node, Type::Bool)?.text)),
        }
    }

    pub(super) fn filter(&mut self, keyword: &str, margin: i32, node: Node<'_>) -> Result<String> {
        Ok(self.condition(node)?.map_or(String::new(), |it| self.clause(keyword, margin) + &it))
    }

    /// The keys come in the order that ORDER BY gives them.
    fn distinct(&mut self, query: &SelectStmt, outputs: &Outputs<'_>) -> Result<String> {
        match query.distinct_clause().first() {
            None => return Ok(String::new()),
            Some(Node::None) => return Ok(" DISTINCT".to_owned()),
            Some(_) => {}
        }
        let mut key = |node| Ok((self.key(node, outputs, Self::unmistakable)?, String::new()));
        let order =
            query.sort_clause().iter().map(|it| key(it.node())).collect::<Result<Vec<_>>>()?;
        let mut keys = query.distinct_clause().iter().map(key).collect::<Result<Vec<_>>>()?;
        keys.sort_by_key(|key| order.iter().position(|it| it == key).unwrap_or(order.len()));
        Ok(format!(" DISTINCT ON ({})", without_repeats(keys).join(", ")))
    }

    /// Appends the list to `text`, the start of its line.
    pub(super) fn target_list(
        &mut self,
        mut text: String,
        outputs: &Outputs<'_>,
        names: Names<'_>,
    ) -> Result<String> {
        let mut follows_block = false;
        for (at, target) in outputs.targets.iter().enumerate() {
            let value = self.target(target)?;
            let mut item = self.typed_output(value, &outputs.columns[at])?.text;
            let (name, own) = (outputs.name(at, names)?, self.place_of(target)?);
            let is_evident = match (own, names) {
                (Some(own), _) => own.name == name,
                (None, Names::Unseen | Names::Repeated(_)) => name == "?column?",
                (None, _) => false,
            };
            if !is_evident {
                item += &format!(" AS {}", quote_identifier(name));
            }
            text += if at == 0 { " " } else { ", " };
            if at > 0 && !starts_line(&item) && (follows_block || self.overflows(&text, &item)) {
                text += &self.line(-STEP, SMALL_STEP);
            }
            follows_block = is_multiline(&item);
            text += &item;
        }
        Ok(text)
    }

    fn typed_output(&mut self, value: Phrase, column: &OutputColumn) -> Result<Phrase> {
        if let Form::Untyped(..) = value.form { self.coerced(value, column.ty) } else { Ok(value) }
    }

    /// An item of ORDER BY, GROUP BY or DISTINCT ON. One that names an output column is spelled
    /// out, or after a set operation numbered.
    fn key(
        &mut self,
        node: Node<'_>,
        outputs: &Outputs<'_>,
        print: impl FnOnce(&mut Self, &Target<'_>) -> Result<Phrase>,
    ) -> Result<String> {
        let position = match node {
            Node::A_Const(constant) if let Some(ConstValue::Integer(number)) = constant.val() => {
                usize::try_from(number - 1).ok()
            }
            Node::ColumnRef(it) if !self.notes.references.contains_key(&Key::at(it)) => {
                let (_, name) = reference_parts(it)?;
                outputs.columns.iter().position(|column| Some(&*column.name) == name)
            }
            _ => None,
        };
        let key = match position.map(|at| (at, outputs.targets.get(at))) {
            Some((at, None)) => return Ok((at + 1).to_string()),
            Some((_, Some(target))) => print(self, target)?,
            None => match &self.expansion(node)?[..] {
                [only] => print(self, only)?,
                _ => self.expression(node)?,
            },
        };
        self.key_text(key)
    }

    fn last_clauses(&mut self, query: &SelectStmt, outputs: &Outputs<'_>) -> Result<String> {
        let (mut text, mut order) = (String::new(), Vec::new());
        for item in query.sort_clause() {
            order.push((self.key(item.node(), outputs, Self::unmistakable)?, direction(item)?));
        }
        if !order.is_empty() {
            text += &(self.clause("ORDER BY", 1) + &without_repeats(order).join(", "));
        }
        if !matches!(query.limit_offset(), Node::None) {
            text += &(self.clause("OFFSET", 0)
                + &self.argument(query.limit_offset(), Type::Int8)?.text);
        }
        text += &match query.limit_count() {
            Node::None => String::new(),
            Node::A_Const(count) if count.isnull => self.clause("LIMIT", 0) + "ALL",
            count if query.limit_option == LimitOption::LIMIT_OPTION_WITH_TIES => {
                let count = joined([&self.argument(count, Type::Int8)?]);
                format!("{}({count}) ROWS WITH TIES", self.clause("FETCH FIRST", 0))
            }
            count => self.clause("LIMIT", 0) + &self.argument(count, Type::Int8)?.text,
        };
        Ok(text + &self.row_locks(query)?)
    }
}

impl<'a> Names<'a> {
    fn of_view(self) -> Option<&'a [String]> {
        if let Self::OfView(names) | Self::Repeated(names) = self { Some(names) } else { None }
    }
}

impl Outputs<'_> {
    fn name<'a>(&'a self, at: usize, names: Names<'a>) -> Result<&'a str> {
        required(
            names.of_view().and_then(|all| all.get(at)).or(self.columns.get(at).map(|it| &it.name)),
        )
        .map(String::as_str)
    }
}
