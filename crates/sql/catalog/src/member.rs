//! OIDs for the parts of tables and types that `pg_catalog` shows as objects of their own.
//!
//! [`crate::CatalogView::change`] gives them out, so whoever changes a table need not know of them.

use crate::encoding::{Reader, Writer};
use crate::{Catalog, Change, Index, Rows, Table, UserType};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use unlatch_types::{Kind, Oid, Result};

/// Columns and constraints go by their numbers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Member {
    Default(i16),
    /// Of a table or of a domain. See also [`Index::constraint_oid`].
    Constraint(i16),
    /// An enum's, by its rank.
    Label(Box<[u8]>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Members(Option<Arc<BTreeMap<Member, Oid>>>);

impl Members {
    pub fn oid(&self, member: &Member) -> Oid {
        self.0.as_ref().and_then(|all| all.get(member).copied()).unwrap_or(Oid::INVALID)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Member, Oid)> {
        self.0.iter().flat_map(|all| all.iter()).map(|(member, &oid)| (member, oid))
    }
}

impl FromIterator<(Member, Oid)> for Members {
    fn from_iter<T: IntoIterator<Item = (Member, Oid)>>(members: T) -> Self {
        Self(Some(Arc::new(members.into_iter().collect())))
    }
}

impl Index {
    /// Of the constraint that it enforces, if it enforces one. An index has no row type to take it.
    pub fn constraint_oid(&self) -> Oid {
        Oid(self.oid.0 + 1)
    }
}

fn of_table(table: &Table) -> Vec<Member> {
    let mut members: Vec<_> =
        table.constraints.iter().map(|it| Member::Constraint(it.number)).collect();
    for column in table.columns.iter().filter(|_| !matches!(table.rows, Rows::Sequence(_))) {
        members.extend(column.default.as_ref().map(|_| Member::Default(column.number)));
    }
    members
}

fn of_type(ty: &UserType) -> Vec<Member> {
    match &ty.definition.kind {
        Kind::Enum(all) => all.all().iter().map(|it| Member::Label(it.rank.clone())).collect(),
        _ => ty.constraints.iter().map(|it| Member::Constraint(it.number)).collect(),
    }
}

impl Catalog {
    /// The table or the type that has a member with this OID, and which that is.
    pub fn member(&self, oid: Oid) -> Option<&(Oid, Member)> {
        self.members.get(&oid.0)
    }

    fn members_of(&self, owner: Oid) -> Members {
        let of_type = || self.user_type(owner).map(|it| it.members.clone());
        self.table(owner).map(|it| it.members.clone()).or_else(of_type).unwrap_or_default()
    }

    /// Members keep the OIDs that they have here, and new ones get theirs from `allocate`.
    pub(crate) fn number_members(
        &self,
        change: &mut Change,
        allocate: impl Fn() -> Result<Oid>,
    ) -> Result<()> {
        let old = self.members_of(change.object().oid);
        let (wanted, members) = match change {
            Change::PutTable(table) => (of_table(table), &mut table.members),
            Change::PutType(ty) => (of_type(ty), &mut ty.members),
            _ => return Ok(()),
        };
        let number = |member| match old.oid(&member) {
            Oid::INVALID => Ok((member, allocate()?)),
            oid => Ok((member, oid)),
        };
        *members = wanted.into_iter().map(number).collect::<Result<_>>()?;
        Ok(())
    }

    /// The tables and domains that have a constraint of this name, other than an index's.
    pub fn owners_of_constraints(&self, name: &str) -> impl Iterator<Item = Oid> {
        let all = self.constraint_names.range((name.to_owned(), Oid::INVALID)..);
        all.take_while(move |it| it.0 == name)
            .map(|it| self.trigger(it.1).map_or(it.1, |it| it.table))
    }

    /// To be called before the owner is replaced or removed.
    pub(crate) fn set_constraint_names<'a>(
        &mut self,
        owner: Oid,
        new: impl Iterator<Item = &'a String>,
    ) {
        let (table, domain) = (self.table(owner).cloned(), self.user_type(owner).cloned());
        let of_table = table.iter().flat_map(|it| &it.constraints).map(|it| &it.name);
        let of_domain = domain.iter().flat_map(|it| &it.constraints).map(|it| &it.name);
        let (old, new): (BTreeSet<_>, BTreeSet<_>) =
            (of_table.chain(of_domain).collect(), new.collect());
        old.difference(&new)
            .for_each(|&it| _ = self.constraint_names.remove_mut(&(it.clone(), owner)));
        new.difference(&old).for_each(|&it| self.constraint_names.insert_mut((it.clone(), owner)));
    }

    /// Likewise.
    pub(crate) fn set_members(&mut self, owner: Oid, new: Option<&Members>) {
        let old = self.members_of(owner);
        if new == Some(&old) {
            return;
        }
        old.iter().for_each(|(_, oid)| _ = self.members.remove_mut(&oid.0));
        for (member, oid) in new.into_iter().flat_map(Members::iter) {
            self.members.insert_mut(oid.0, (owner, member.clone()));
        }
    }
}

impl Writer {
    /// A list of (OID, letter, number or rank).
    pub(crate) fn members(&mut self, members: &Members) -> &mut Self {
        self.list(&members.iter().collect::<Vec<_>>(), |out, (member, oid)| match member {
            Member::Default(number) => out.number(oid.0).number(b'd').signed(*number),
            Member::Constraint(number) => out.number(oid.0).number(b'c').signed(*number),
            Member::Label(rank) => out.number(oid.0).number(b'l').bytes(rank),
        })
    }
}

impl Reader<'_> {
    pub(crate) fn members(&mut self) -> Option<Members> {
        let members = self.list(|it| {
            let oid = Oid(it.number()?);
            let member = match it.number()? {
                b'd' => Member::Default(it.signed()?),
                b'c' => Member::Constraint(it.signed()?),
                b'l' => Member::Label(it.bytes()?.into()),
                _ => return None,
            };
            Some((member, oid))
        });
        Some(members?.into_iter().collect())
    }
}
