//! Transaction control and settings.

use super::option::{boolean_option, options, text_option};
use crate::binder::Binder;
use crate::error::{malformed, required, syntax_error};
use crate::expression::resolve_type;
use crate::{Isolation, TransactionModes, Utility};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{TransactionStmt, VariableSetStmt};
use pg_raw_parse::raw::{TransactionStmtKind::*, VariableSetKind::*};
use unlatch_types::{Bump, DefaultEnvironment, Result, SqlError};

pub(super) fn transaction(statement: &TransactionStmt) -> Result<Utility> {
    let savepoint = || required(statement.savepoint_name()).map(str::to_owned);
    let name = || statement.gid().unwrap_or_default().to_owned();
    match statement.kind {
        TRANS_STMT_BEGIN | TRANS_STMT_START => Ok(Utility::Begin {
            modes: transaction_modes(statement.options())?,
            start: statement.kind == TRANS_STMT_START,
        }),
        TRANS_STMT_COMMIT => Ok(Utility::Commit { chain: statement.chain }),
        TRANS_STMT_ROLLBACK => Ok(Utility::Rollback { chain: statement.chain }),
        TRANS_STMT_SAVEPOINT => savepoint().map(Utility::Savepoint),
        TRANS_STMT_RELEASE => savepoint().map(Utility::Release),
        TRANS_STMT_ROLLBACK_TO => savepoint().map(Utility::RollbackTo),
        TRANS_STMT_PREPARE => Ok(Utility::PrepareTransaction(name())),
        kind => Ok(Utility::FinishPrepared {
            name: name(),
            commits: kind == TRANS_STMT_COMMIT_PREPARED,
        }),
    }
}

fn transaction_modes(list: &NodeList) -> Result<TransactionModes> {
    let mut modes = TransactionModes::default();
    for option in options(list)? {
        match required(option.defname())? {
            "transaction_isolation" => modes.isolation = Some(isolation(&text_option(option)?)?),
            "transaction_read_only" => modes.read_only = Some(boolean_option(option)?),
            "transaction_deferrable" => modes.deferrable = Some(boolean_option(option)?),
            _ => return Err(malformed()),
        }
    }
    Ok(modes)
}

fn isolation(level: &str) -> Result<Isolation> {
    match level {
        "read uncommitted" => Ok(Isolation::ReadUncommitted),
        "read committed" => Ok(Isolation::ReadCommitted),
        "repeatable read" => Ok(Isolation::RepeatableRead),
        "serializable" => Ok(Isolation::Serializable),
        _ => Err(malformed()),
    }
}

pub(super) fn set(binder: &mut Binder<'_>, statement: &VariableSetStmt) -> Result<Utility> {
    let name = statement.name().unwrap_or_default();
    match (statement.kind, name) {
        (VAR_SET_VALUE | VAR_SET_DEFAULT, _) => {
            let values = statement
                .args()
                .iter()
                .map(|it| setting_value(binder, it))
                .collect::<Result<_>>()?;
            Ok(Utility::Set { name: name.to_owned(), values, local: statement.is_local })
        }
        (VAR_SET_MULTI, "TRANSACTION") => {
            transaction_modes(statement.args()).map(Utility::SetTransaction)
        }
        (VAR_SET_MULTI, "TRANSACTION SNAPSHOT") if !statement.is_local => {
            setting_value(binder, required(statement.args().first())?).map(Utility::SetSnapshot)
        }
        (VAR_SET_MULTI, "SESSION CHARACTERISTICS") if !statement.is_local => {
            transaction_modes(statement.args()).map(Utility::SetTransactionDefaults)
        }
        (VAR_SET_MULTI, _) => {
            let scope = if statement.is_local { "LOCAL " } else { "" };
            Err(SqlError::unsupported(format!("SET {scope}{name}")))
        }
        (VAR_RESET, _) => Ok(Utility::Reset(name.to_owned())),
        (VAR_RESET_ALL, _) => Ok(Utility::ResetAll),
        _ => Ok(Utility::Keep(name.to_owned())),
    }
}

fn setting_value(binder: &mut Binder<'_>, node: Node<'_>) -> Result<String> {
    match node {
        Node::A_Const(constant) => Ok(required(constant.val())?.to_string()),
        Node::ParamRef(parameter) => {
            Err(syntax_error(format!("syntax error at or near \"${}\"", parameter.number)))
        }
        // Only `SET TIME ZONE INTERVAL '…'` has a cast.
        Node::TypeCast(cast) => {
            let (ty, typmod) = resolve_type(binder, required(cast.type_name())?)?;
            let (text, arena) = (setting_value(binder, cast.arg())?, Bump::new());
            let value = ty.parse_text_for(typmod, &text, &DefaultEnvironment, &arena)?;
            let value = ty.apply_typmod(value, typmod, true, &arena)?;
            Ok(format!("INTERVAL '{}'", ty.to_text(value, &DefaultEnvironment)))
        }
        _ => Err(malformed()),
    }
}
