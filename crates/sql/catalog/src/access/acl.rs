//! Lists of granted privileges, and how GRANT and REVOKE change them.

use std::ops::Deref;
use unlatch_types::{AclItem, Oid, Privileges};

/// The kinds of object that differ in which privileges they have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Views and the like too.
    Table,
    Column,
    Sequence,
    Schema,
    Database,
    /// Procedures and aggregates too.
    Function,
    Type,
    Language,
    Tablespace,
    /// It has an owner and no privileges.
    Other,
}

impl Class {
    pub(super) const WITH_DEFAULTS: [Self; 5] =
        [Self::Table, Self::Sequence, Self::Schema, Self::Function, Self::Type];

    /// Its noun, and the letters of all its privileges and of those that everyone has at first.
    fn traits(self) -> [&'static str; 3] {
        match self {
            Self::Table => ["table", "arwdDxtm", ""],
            Self::Column => ["column", "arwx", ""],
            Self::Sequence => ["sequence", "rwU", ""],
            Self::Schema => ["schema", "UC", ""],
            Self::Database => ["database", "CTc", "Tc"],
            Self::Function => ["function", "X", "X"],
            Self::Type => ["type", "U", "U"],
            Self::Language => ["language", "U", "U"],
            Self::Tablespace => ["tablespace", "C", ""],
            Self::Other => ["object", "", ""],
        }
    }

    pub fn noun(self) -> &'static str {
        self.traits()[0]
    }

    pub fn privileges(self) -> Privileges {
        Privileges::lettered(self.traits()[1])
    }

    /// What holds for an object on which nothing has been granted or revoked.
    pub fn default_acl(self, owner: Oid) -> Acl {
        let own = if self == Self::Column { Privileges::NONE } else { self.privileges() };
        let items = [(AclItem::PUBLIC, Privileges::lettered(self.traits()[2])), (owner, own)];
        items.into_iter().map(|(grantee, given)| AclItem::new(grantee, owner, given)).collect()
    }
}

/// It has one item at most for each pair of grantee and grantor, and no empty one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Acl(Vec<AclItem>);

impl Acl {
    fn position(&self, like: AclItem) -> Option<usize> {
        self.0.iter().position(|it| (it.grantee, it.grantor) == (like.grantee, like.grantor))
    }

    pub fn add(&mut self, item: AclItem) {
        match self.position(item) {
            Some(at) => {
                self.0[at].privileges |= item.privileges;
                self.0[at].grantable |= item.grantable;
            }
            None if item.privileges.any() => self.0.push(item),
            None => {}
        }
    }

    /// Returns the grant options that the grantee has lost by it.
    pub fn subtract(&mut self, item: AclItem) -> Privileges {
        let Some(at) = self.position(item) else { return Privileges::NONE };
        let own = &mut self.0[at];
        let lost = own.grantable & (item.grantable | item.privileges);
        (own.privileges, own.grantable) = (own.privileges - item.privileges, own.grantable - lost);
        if !own.privileges.any() {
            self.0.remove(at);
        }
        lost
    }

    /// With one role in the place of another, as grantee and as grantor.
    pub fn transferred(&self, from: Oid, to: Oid) -> Self {
        let moved = |role| if role == from { to } else { role };
        let item = |&it: &AclItem| AclItem {
            grantee: moved(it.grantee),
            grantor: moved(it.grantor),
            ..it
        };
        self.0.iter().map(item).collect()
    }

    pub fn sorted(mut self) -> Self {
        self.0.sort_by_key(|item| (item.grantee, item.grantor));
        self
    }

    pub(super) fn roles(&self) -> impl Iterator<Item = Oid> {
        self.0.iter().flat_map(|item| [item.grantee, item.grantor])
    }
}

impl FromIterator<AclItem> for Acl {
    fn from_iter<I: IntoIterator<Item = AclItem>>(items: I) -> Self {
        let mut acl = Self::default();
        items.into_iter().for_each(|item| acl.add(item));
        acl
    }
}

impl Deref for Acl {
    type Target = [AclItem];

    fn deref(&self) -> &[AclItem] {
        &self.0
    }
}
