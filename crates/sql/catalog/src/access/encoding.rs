//! Roles, protections and policies as bytes. After the kind `a` comes a number for one of these.
//!
//! | Number | Fields |
//! |--------|--------|
//! | `o`    | a protection: column or 0, owner, list, row security enabled, forced |
//! | `d`    | default privileges: role, schema, class, list |
//! | `p`    | a policy: table, name, command, is permissive, roles, using, check |
//! | `r`    | a role: name, attributes, connection limit, verifier, valid until, memberships, comment |
//! | `s`    | settings: database, list of (name, value) |

use super::*;
use crate::Part;
use crate::encoding::{Reader, Writer};
use unlatch_types::{AclItem, Privileges, Timestamp};

pub(crate) const ACCESS: u8 = b'a';

pub(super) fn column_of(object: Object) -> u16 {
    if let Part::Column(number) = object.part { number as u16 } else { 0 }
}

impl Writer {
    /// Nothing for what has been removed.
    pub(crate) fn access(mut self, change: &AccessChange) -> Vec<u8> {
        match change {
            AccessChange::Adopt(_, it) | AccessChange::Protect(_, it) => {
                self.number(b'o').number(column_of(change.object())).protection(it)
            }
            AccessChange::PutDefaults(it) => {
                self.number(b'd').number(it.role.0).oids(it.schema.as_slice());
                self.number(it.class as u8).acl(&it.acl)
            }
            AccessChange::PutPolicy(it) => self.number(b'p').policy(it),
            AccessChange::PutRole(it) => self.number(b'r').role(it),
            AccessChange::PutSettings(it) if !it.values.is_empty() => {
                self.number(b's').number(it.database.0).pairs(&it.values)
            }
            _ => return Vec::new(),
        }
        .finish()
    }

    pub(crate) fn oids(&mut self, oids: &[Oid]) -> &mut Self {
        self.list(oids, |out, oid| out.number(oid.0))
    }

    fn acl(&mut self, acl: &Acl) -> &mut Self {
        self.list(acl, |out, it| {
            out.number(it.grantee.0).number(it.grantor.0);
            out.number(it.privileges.0).number(it.grantable.0)
        })
    }

    pub(crate) fn protection(&mut self, it: &Protection) -> &mut Self {
        self.number(it.owner.0).list(it.acl.as_slice(), Self::acl);
        self.number(it.row_security.is_enabled).number(it.row_security.is_forced)
    }

    fn policy(&mut self, it: &Policy) -> &mut Self {
        self.number(it.table.0).text(&it.name);
        self.list(it.command.as_slice(), |out, command| out.number(command.0));
        self.number(it.is_permissive).oids(&it.roles);
        self.list(it.using.as_slice(), |out, sql| out.sql(sql));
        self.list(it.check.as_slice(), |out, sql| out.sql(sql))
    }

    fn role(&mut self, it: &Role) -> &mut Self {
        self.text(&it.name).list(&it.attributes.flags(), |out, &flag| out.number(flag));
        self.signed(it.connection_limit).list(it.password.as_slice(), |out, it| out.text(&it.0));
        self.list(it.valid_until.as_slice(), |out, time| out.signed(time.0));
        self.list(&it.memberships, |out, it| {
            out.number(it.oid.0).number(it.role.0).number(it.grantor.0);
            out.number(it.is_admin).number(it.inherits).number(it.can_set)
        });
        self.list(it.comment.as_slice(), |out, text| out.text(text))
    }
}

impl Reader<'_> {
    pub(crate) fn access(&mut self, oid: Oid) -> Option<AccessChange> {
        Some(match self.number()? {
            b'o' => match self.number::<u16>()? as i16 {
                0 => AccessChange::Adopt(oid, self.protection()?),
                number => AccessChange::Protect(Object::column(oid, number), self.protection()?),
            },
            b'd' => AccessChange::PutDefaults(DefaultPrivileges {
                oid,
                role: self.role_oid()?,
                schema: self.list(Self::role_oid)?.pop(),
                class: self.number::<u8>().and_then(|code| {
                    Class::WITH_DEFAULTS.into_iter().find(|&class| class as u8 == code)
                })?,
                acl: self.acl()?,
            }),
            b'p' => AccessChange::PutPolicy(self.policy(oid)?),
            b'r' => AccessChange::PutRole(self.role(oid)?),
            b's' => AccessChange::PutSettings(SettingDefaults {
                role: oid,
                database: Oid(self.number()?),
                values: self.pairs()?,
            }),
            _ => return None,
        })
    }

    fn role_oid(&mut self) -> Option<Oid> {
        self.number().map(Oid)
    }

    fn acl(&mut self) -> Option<Acl> {
        let items = self.list(|it| {
            Some(AclItem {
                grantee: it.role_oid()?,
                grantor: it.role_oid()?,
                privileges: Privileges(it.number()?),
                grantable: Privileges(it.number()?),
            })
        });
        Some(items?.into_iter().collect())
    }

    pub(crate) fn protection(&mut self) -> Option<Protection> {
        Some(Protection {
            owner: self.role_oid()?,
            acl: self.list(Self::acl)?.pop(),
            row_security: RowSecurity { is_enabled: self.flag()?, is_forced: self.flag()? },
        })
    }

    fn policy(&mut self, oid: Oid) -> Option<Policy> {
        Some(Policy {
            oid,
            table: Oid(self.number()?),
            name: self.text()?,
            command: self.list(Self::number)?.pop().map(Privileges),
            is_permissive: self.flag()?,
            roles: self.list(Self::role_oid)?,
            using: self.list(Self::sql)?.pop(),
            check: self.list(Self::sql)?.pop(),
        })
    }

    fn role(&mut self, oid: Oid) -> Option<Role> {
        let membership = |it: &mut Self| {
            Some(Membership {
                oid: Oid(it.number()?),
                role: it.role_oid()?,
                grantor: it.role_oid()?,
                is_admin: it.flag()?,
                inherits: it.flag()?,
                can_set: it.flag()?,
            })
        };
        Some(Role {
            oid,
            name: self.text()?,
            attributes: Attributes::from_flags(self.list(Self::flag)?.try_into().ok()?),
            connection_limit: self.signed()?,
            password: self.list(Self::text)?.pop().map(Password),
            valid_until: self.list(Self::signed)?.pop().map(Timestamp),
            memberships: self.list(membership)?,
            comment: self.list(Self::text)?.pop(),
        })
    }
}
