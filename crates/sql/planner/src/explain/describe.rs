//! Makes an entry of each node, under PostgreSQL's name for its nearest kind.

use super::{Entry, Price, Profile};
use crate::{
    Action, Body, Change, HashJoin, JoinKind, Keep, LoopJoin, Node, Scan, SortKey, TargetRows,
};
use unlatch_types::{Environment, Result, SqlError};

/// Names that are made of names would otherwise double with each node.
const MAX_NAME_BYTES: usize = 120;

pub(super) struct Describer<'a> {
    profile: &'a Profile<'a>,
    pub environment: &'a dyn Environment,
    /// The names of the outer values.
    pub outer: Vec<String>,
    /// A shared query is shown under its first reader only.
    shown_slots: std::collections::BTreeSet<usize>,
}

impl Entry {
    fn new(kind: &'static str) -> Self {
        Self { kind, ..Self::default() }
    }

    /// One that has its input's columns.
    fn above(kind: &'static str, input: Self) -> Self {
        Self {
            columns: input.columns.clone(),
            rows: input.rows,
            price: input.price,
            inputs: vec![input],
            ..Self::new(kind)
        }
    }

    fn detail(&mut self, name: &'static str, parts: &[String], separator: &str) {
        if !parts.is_empty() {
            self.details.push((name, parts.join(separator)));
        }
    }

    fn names(&self, columns: impl IntoIterator<Item = usize>) -> Vec<String> {
        let name = |at: usize| self.columns.get(at).cloned().unwrap_or(format!("column{}", at + 1));
        columns.into_iter().map(name).collect()
    }

    fn with_keys(mut self, name: &'static str, keys: &[SortKey]) -> Self {
        let names = self.names(keys.iter().map(|key| key.column)).into_iter().zip(keys);
        let names = names.map(|(name, key)| name + if key.order.descending { " DESC" } else { "" });
        self.detail(name, &names.collect::<Vec<_>>(), ", ");
        self
    }

    fn on(mut self, table: &str) -> Self {
        self.suffix += &format!(" on {table}");
        self.attributes.push(("Relation Name", table.to_owned()));
        self
    }

    fn joining(mut self, kind: &str) -> Self {
        if kind != "Inner" {
            self.suffix = format!(" ({kind})");
        }
        self.attributes.push(("Join Type", kind.to_owned()));
        self
    }
}

impl<'a> Describer<'a> {
    pub fn new(profile: &'a Profile<'a>, environment: &'a dyn Environment) -> Self {
        Self { profile, environment, outer: Vec::new(), shown_slots: Default::default() }
    }

    pub fn body(&mut self, body: &Body) -> Result<Entry> {
        match body {
            Body::Query(node) => self.node(node),
            Body::Change(change) => self.change(change),
            Body::WithChanges(with) => {
                let mut entry = self.body(&with.main)?;
                for shared in with.before.iter().chain(&with.after) {
                    entry.inputs.push(self.change(&shared.change)?);
                }
                Ok(entry)
            }
        }
    }

    fn change(&mut self, change: &Change) -> Result<Entry> {
        let entry = match &change.action {
            Action::Insert(rows, _) => Entry::above("Insert", self.node(rows)?),
            Action::Update(target, _) => Entry::above("Update", self.target(&target.rows)?),
            Action::Delete(target) => Entry::above("Delete", self.target(&target.rows)?),
            Action::Merge(merge) => Entry::above("Merge", self.node(&merge.rows)?),
            Action::Copy(_) => Entry::new("Copy"),
        };
        Ok(Entry { is_change: true, ..entry.on(&change.table.definition.name) })
    }

    fn target(&mut self, rows: &TargetRows) -> Result<Entry> {
        match rows {
            TargetRows::Scan(scan) => self.scan(scan, &[]),
            TargetRows::Join(node) => self.node(node),
        }
    }

    pub fn node(&mut self, node: &Node) -> Result<Entry> {
        SqlError::check_stack()?;
        let mut entry = match node {
            Node::Scan { scan, columns } => self.scan(scan, columns)?,
            Node::SystemView(view) => {
                let name = |&column: &usize| view.table.columns[column].name.clone();
                let mut entry = Entry::new("System View Scan").on(&view.table.name);
                let keys: Vec<_> = view.lookups.iter().map(|it| name(&it.column)).collect();
                entry.detail("Lookup Key", &keys, ", ");
                Entry { columns: view.columns.iter().map(name).collect(), ..entry }
            }
            Node::Values(rows) => {
                let mut entry = Entry::new(if rows.len() > 1 { "Values Scan" } else { "Result" });
                self.texts(rows.iter().flatten(), &[], &mut entry)?;
                entry
            }
            Node::Function { .. } => Entry::new("Function Scan"),
            Node::Append(inputs) => self.above_all("Append", inputs)?,
            Node::Family(scan) => {
                let is_merged = matches!(scan.order, crate::FamilyOrder::Merged { .. });
                let members = (self.profile.members)(scan)
                    .into_iter()
                    .filter_map(|id| scan.members.get(id)?.planned());
                let members = members.map(|member| &member.node);
                self.above_all(if is_merged { "Merge Append" } else { "Append" }, members)?
            }
            Node::Filter { input, conditions } => {
                let mut entry = self.node(input)?;
                // A scan's conditions are part of it.
                if !matches!(**input, Node::SystemView(_)) {
                    entry = Entry::above("Filter", entry);
                }
                let conditions = self.texts(conditions, &entry.columns.clone(), &mut entry)?;
                entry.detail("Filter", &conditions, " AND ");
                entry
            }
            Node::Project { input, values, .. } => {
                let mut entry = self.node(input)?;
                entry.columns = self.texts(values, &entry.columns.clone(), &mut entry)?;
                entry
                    .columns
                    .iter_mut()
                    .for_each(|name| name.truncate(name.floor_char_boundary(MAX_NAME_BYTES)));
                return Ok(entry);
            }
            Node::Aggregate(plan) => {
                let mut entry = Entry::above("Aggregate", self.node(&plan.input)?);
                entry.columns = entry.names(0..plan.key_types.len());
                entry.detail("Group Key", &entry.columns.clone(), ", ");
                entry.columns.extend((1..=plan.calls.len()).map(|call| format!("aggregate{call}")));
                entry
            }
            Node::Sort(plan) => {
                Entry::above("Sort", self.node(&plan.input)?).with_keys("Sort Key", &plan.keys)
            }
            Node::Lock(plan) => Entry::above("LockRows", self.node(&plan.input)?),
            Node::Limit(plan) => Entry::above("Limit", self.node(&plan.input)?),
            Node::Firsts { input, .. } => Entry::above("Unique", self.node(input)?),
            Node::Window(plan) => Entry::above("WindowAgg", self.node(&plan.input)?)
                .with_keys("Partition Key", &plan.partition)
                .with_keys("Order Key", &plan.order),
            Node::Expand(plan) => Entry::above("ProjectSet", self.node(&plan.input)?),
            Node::GroupingSets(plan) => Entry::above("Grouping Sets", self.node(&plan.input)?),
            Node::Recursion(plan) => {
                self.above_all("Recursive Union", [&plan.start, &plan.step])?
            }
            Node::Shared(rows) => {
                let query = rows.query.as_deref().filter(|_| self.shown_slots.insert(rows.slot));
                self.above_all("CTE Scan", query)?
            }
            Node::HashJoin(join) => self.hash_join(join)?,
            Node::LoopJoin(join) => self.loop_join(join)?,
        };
        (entry.rows, entry.measure) = (node.estimated_rows(), (self.profile.measure)(node));
        entry.price = Price::of(node, &entry);
        Ok(entry)
    }

    fn above_all<'n>(
        &mut self,
        kind: &'static str,
        inputs: impl IntoIterator<Item = &'n Node>,
    ) -> Result<Entry> {
        let inputs =
            inputs.into_iter().map(|input| self.node(input)).collect::<Result<Vec<_>>>()?;
        let columns = inputs.first().map_or(Vec::new(), |first| first.columns.clone());
        Ok(Entry { inputs, columns, ..Entry::new(kind) })
    }

    fn scan(&mut self, scan: &Scan, columns: &[usize]) -> Result<Entry> {
        let table = &scan.table.definition;
        let price = Price { startup: 0.0, total: scan.cost };
        let mut entry = Entry { rows: scan.rows, price, ..Entry::new("Seq Scan") };
        entry.columns = table.columns.iter().map(|column| column.name.clone()).collect();
        if let Some(index) = &scan.index {
            let (name, direction) =
                (&index.index.name, if index.backward { "Backward" } else { "Forward" });
            entry.kind = if index.is_covering { "Index Only Scan" } else { "Index Scan" };
            entry.suffix =
                format!("{} using {name}", if index.backward { " Backward" } else { "" });
            entry.attributes =
                vec![("Scan Direction", direction.to_owned()), ("Index Name", name.clone())];
            let keys = self.texts(&index.keys, &entry.columns.clone(), &mut entry)?;
            let conditions = self.index_conditions(index, &keys, &mut entry)?;
            entry.detail("Index Cond", &conditions, " AND ");
        }
        if scan.ids.is_some() {
            entry.kind = "Tid Scan";
        }
        let guards = self.texts(&scan.guards, &[], &mut entry)?;
        entry.detail("One-Time Filter", &guards, " AND ");
        let names = entry.names(scan.filter.columns.iter().copied());
        let filter = self.texts(&scan.filter.values, &names, &mut entry)?;
        entry.detail("Filter", &filter, " AND ");
        let names = entry.names(columns.iter().copied()).into_iter();
        entry.columns = names.map(|name| format!("{}.{name}", table.name)).collect();
        Ok(entry.on(&table.name))
    }

    fn hash_join(&mut self, join: &HashJoin) -> Result<Entry> {
        let (probe, build) = (self.node(&join.probe.input)?, self.node(&join.build.input)?);
        let names = [probe.names(0..join.probe.width), build.names(0..join.build.width)];
        let kind = match (join.kind, join.build.keep) {
            (JoinKind::Left, Keep::Unmatched) => "Right".to_owned(),
            (kind @ (JoinKind::Semi | JoinKind::Anti), Keep::Matched | Keep::Unmatched) => {
                format!("Right {kind:?}")
            }
            (kind, _) => format!("{kind:?}"),
        };
        let (method, label) = match (join.key_types.is_empty(), join.is_sorted) {
            (true, _) => ("Nested Loop", ""),
            (_, true) => ("Merge Join", "Merge Cond"),
            _ => ("Hash Join", "Hash Cond"),
        };
        let mut entry =
            Entry { inputs: vec![probe, build], columns: names.concat(), ..Entry::new(method) };
        let probe = self.texts(&join.probe.keys, &names[0], &mut entry)?;
        let build = self.texts(&join.build.keys, &names[1], &mut entry)?;
        let keys: Vec<_> =
            probe.iter().zip(build).map(|(one, other)| format!("({one} = {other})")).collect();
        entry.detail(label, &keys, " AND ");
        let names = entry.names(join.conditions.columns.iter().copied());
        let conditions = self.texts(&join.conditions.values, &names, &mut entry)?;
        entry.detail("Join Filter", &conditions, " AND ");
        entry.columns = entry.names(join.columns.iter().copied());
        Ok(entry.joining(&kind))
    }

    fn loop_join(&mut self, join: &LoopJoin) -> Result<Entry> {
        let (outer, around) = (self.node(&join.outer)?, self.outer.clone());
        let names = outer.names(0..join.outer_width);
        for &(slot, column) in &join.slots {
            self.outer.resize(self.outer.len().max(slot + 1), String::new());
            self.outer[slot].clone_from(&names[column]);
        }
        let inner = self.node(&join.inner)?;
        self.outer = around;
        let columns = [names, inner.columns.clone()].concat();
        let mut entry = Entry { inputs: vec![outer, inner], columns, ..Entry::new("Nested Loop") };
        entry.columns = entry.names(join.columns.iter().copied());
        Ok(entry.joining(&format!("{:?}", join.kind)))
    }
}
