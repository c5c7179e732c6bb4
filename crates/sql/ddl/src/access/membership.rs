//! GRANT and REVOKE of roles.
//!
//! The grantor of a membership is the first superuser, or has the ADMIN option on the role by a
//! chain of grants that leads back to that superuser.

use super::{CHANGING, dependent_privileges, invalid_grant, lock_role, mention};
use crate::Host;
use std::collections::BTreeSet;
use unlatch_binder::MembershipChange;
use unlatch_catalog::predefined::DATABASE_OWNER;
use unlatch_catalog::{AccessChange, Membership, Role, SUPERUSER};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// Its lock keeps apart those who change memberships, who could otherwise make a cycle between
/// them. No role and no database has this OID.
const MEMBERSHIPS: Oid = Oid(3);

/// All the memberships in one role, each with its member.
#[derive(Clone)]
struct Members(Vec<(Oid, Membership)>);

impl Members {
    fn of(host: &dyn Host, role: Oid) -> Self {
        let all = host.catalog().roles().flat_map(|member| {
            member.memberships.iter().filter(move |it| it.role == role).map(|&it| (member.oid, it))
        });
        Self(all.collect())
    }

    fn position(&self, member: Oid, grantor: Oid) -> Option<usize> {
        self.0.iter().position(|(own, it)| (*own, it.grantor) == (member, grantor))
    }

    fn admins(&self) -> BTreeSet<Oid> {
        let admins = self.0.iter().filter(|(_, it)| it.is_admin).map(|&(member, _)| member);
        admins.chain([SUPERUSER]).collect()
    }

    /// Removes the grants of those who have lost the ADMIN option. False if there are none.
    fn prune(&mut self) -> bool {
        let before = self.0.len();
        loop {
            let (count, admins) = (self.0.len(), self.admins());
            self.0.retain(|(_, it)| admins.contains(&it.grantor));
            if self.0.len() == count {
                return count < before;
            }
        }
    }

    fn store(&self, host: &mut dyn Host, role: Oid) -> Result<()> {
        let old = Self::of(host, role);
        let differing = |one: &Self, other: &Self| -> Vec<_> {
            let others: std::collections::HashMap<_, _> =
                other.0.iter().map(|(_, it)| (it.oid, it)).collect();
            one.0.iter().filter(|(_, it)| others.get(&it.oid) != Some(&it)).map(|it| it.0).collect()
        };
        for member in BTreeSet::from_iter([differing(self, &old), differing(&old, self)].concat()) {
            let mut stored = lock_role(host, member, CHANGING)?;
            stored.memberships.retain(|it| it.role != role);
            stored.memberships.extend(self.0.iter().filter(|it| it.0 == member).map(|it| it.1));
            host.change(AccessChange::PutRole(stored).into())?;
        }
        Ok(())
    }
}

pub(super) fn change(host: &mut dyn Host, change: &MembershipChange) -> Result<()> {
    for &role in change.roles.iter().filter(|_| !change.members.is_empty()) {
        grantor(host, role, change)?;
        host.lock_database(MEMBERSHIPS, CHANGING)?;
        let grantor = grantor(host, role, change)?;
        mention(host, &[&[role, grantor], &change.members[..]].concat())?;
        let mut members = Members::of(host, role);
        for &member in &change.members {
            match change.is_revoke {
                true => revoke(host, &mut members, [role, member, grantor], change),
                false => grant(host, &mut members, [role, member, grantor], change)?,
            }
        }
        if members.prune() && !change.cascade {
            return Err(dependent_privileges());
        }
        members.store(host, role)?;
    }
    Ok(())
}

/// On whose authority the change is made, if it is allowed.
fn grantor(host: &dyn Host, role: Oid, change: &MembershipChange) -> Result<Oid> {
    let (catalog, rights) = (host.catalog(), host.rights());
    let denied = |detail: &str| {
        let (verb, name) =
            (if change.is_revoke { "revoke" } else { "grant" }, catalog.role_name(role));
        SqlError::denied(format!("permission denied to {verb} role \"{name}\"")).with_detail(detail)
    };
    if !change.is_revoke && (role == DATABASE_OWNER || change.members.contains(&DATABASE_OWNER)) {
        let message = "role \"pg_database_owner\" cannot have explicit members or be a member";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    if catalog.rights(role).is_superuser() && !rights.is_superuser() {
        return Err(denied("Only a superuser may change who is a member of a superuser."));
    }
    let lacks_option = || denied("It takes the ADMIN option on that role.");
    match change.grantor {
        _ if !rights.administers(role) => Err(lacks_option()),
        None if rights.is_superuser() => Ok(SUPERUSER),
        None => rights.admin_among(rights.inherited(), role).ok_or_else(lacks_option),
        Some(it) if !rights.acts_for(it) => Err(denied("It takes the privileges of the grantor.")),
        Some(it) if change.is_revoke || it == SUPERUSER => Ok(it),
        Some(it) => rights.admin_among(&[it], role).ok_or_else(lacks_option),
    }
}

fn set_options(membership: &mut Membership, change: &MembershipChange) {
    membership.is_admin = change.is_admin.unwrap_or(membership.is_admin);
    membership.inherits = change.inherits.unwrap_or(membership.inherits);
    membership.can_set = change.can_set.unwrap_or(membership.can_set);
}

fn grant(
    host: &mut dyn Host,
    members: &mut Members,
    roles @ [role, member, grantor]: [Oid; 3],
    change: &MembershipChange,
) -> Result<()> {
    let [role_name, member_name, grantor_name] = roles.map(|it| host.catalog().role_name(it));
    if host.catalog().reached(role, |_| true).contains(&member) {
        let message = format!("role \"{role_name}\" is a member of role \"{member_name}\"");
        return Err(invalid_grant(message));
    }
    if change.is_admin == Some(true) && grantor != SUPERUSER {
        let mut without = members.clone();
        without.0.retain(|&(own, _)| own != member);
        without.prune();
        if member == SUPERUSER || !without.admins().contains(&grantor) {
            return Err(invalid_grant("ADMIN option cannot be granted back to your own grantor"));
        }
    }
    let Some(at) = members.position(member, grantor) else {
        let inherits = host.catalog().rights(member).attributes.inherits;
        let oid = host.transaction().0.allocate_oid()?;
        let mut new = Membership { oid, role, grantor, is_admin: false, inherits, can_set: true };
        set_options(&mut new, change);
        members.0.push((member, new));
        return Ok(());
    };
    let before = members.0[at].1;
    set_options(&mut members.0[at].1, change);
    if members.0[at].1 == before {
        let message = format!(
            "role \"{member_name}\" has already been granted membership in role \"{role_name}\" by role \"{grantor_name}\""
        );
        host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
    }
    Ok(())
}

fn revoke(
    host: &mut dyn Host,
    members: &mut Members,
    roles @ [_, member, grantor]: [Oid; 3],
    change: &MembershipChange,
) {
    match members.position(member, grantor) {
        Some(at) if change.is_admin.or(change.inherits).or(change.can_set).is_some() => {
            set_options(&mut members.0[at].1, change);
        }
        Some(at) => _ = members.0.remove(at),
        None => {
            let [role, member, grantor] = roles.map(|it| host.catalog().role_name(it));
            let message = format!(
                "role \"{member}\" has not been granted membership in role \"{role}\" by role \"{grantor}\""
            );
            host.notice(SqlError::warning(SqlState::WARNING, message));
        }
    }
}

/// Removes such memberships, whoever granted them. The test takes the member too.
pub(super) fn remove(host: &mut dyn Host, test: impl Fn(Oid, &Membership) -> bool) -> Result<()> {
    let has_any = |role: &&Role| role.memberships.iter().any(|it| test(role.oid, it));
    let affected: Vec<_> = host.catalog().roles().filter(has_any).map(|it| it.oid).collect();
    for member in affected {
        host.lock_database(MEMBERSHIPS, CHANGING)?;
        let mut role = lock_role(host, member, CHANGING)?;
        role.memberships.retain(|it| !test(member, it));
        host.change(AccessChange::PutRole(role).into())?;
    }
    Ok(())
}
