//! EXPLAIN.

use super::{boolean_option, text_option};
use crate::binder::Binder;
use crate::error::{At, refuse, required, syntax_error};
use crate::{Explain, ExplainOptions, Location, OutputColumn, Statement};
use pg_raw_parse::nodes::{DefElem, ExplainStmt};
use unlatch_types::{Result, SqlError, Type, Typmod};

impl Binder<'_> {
    pub(crate) fn explain(&mut self, explain: &ExplainStmt) -> Result<Explain> {
        let statement = self.any_statement(explain.query())?;
        if let Statement::Utility(utility) = &statement {
            return Err(SqlError::unsupported(format!("EXPLAIN of {}", utility.tag())));
        }
        refuse([(self.destination.is_some(), "EXPLAIN of this statement")])?;
        let mut stated = Stated::default();
        for option in explain.options().iter() {
            stated.read(option).at(Location(option.location))?;
        }
        let Stated { analyze, is_json, .. } = stated;
        if stated.timing == Some(true) && !analyze {
            return Err(SqlError::invalid_parameter("EXPLAIN option TIMING requires ANALYZE"));
        }
        let options = ExplainOptions {
            analyze,
            is_json,
            estimates: stated.costs.unwrap_or(true),
            timing: stated.timing.unwrap_or(analyze),
            summary: analyze && stated.summary.unwrap_or(true),
        };
        let (name, ty) = ("QUERY PLAN".to_owned(), if is_json { Type::Json } else { Type::Text });
        let column = OutputColumn { name, ty, typmod: Typmod::NONE, origin: None };
        Ok(Explain { statement, options, column })
    }
}

#[derive(Default)]
struct Stated {
    analyze: bool,
    is_json: bool,
    costs: Option<bool>,
    timing: Option<bool>,
    summary: Option<bool>,
}

impl Stated {
    fn read(&mut self, option: &DefElem) -> Result<()> {
        match required(option.defname())? {
            "analyze" => self.analyze = boolean_option(option)?,
            "costs" => self.costs = Some(boolean_option(option)?),
            "timing" => self.timing = Some(boolean_option(option)?),
            "summary" => self.summary = Some(boolean_option(option)?),
            // These ask for further detail, of which there is none.
            "verbose" | "buffers" | "settings" | "wal" | "memory" => _ = boolean_option(option)?,
            "format" => {
                self.is_json = match &*text_option(option)? {
                    "text" => false,
                    "json" => true,
                    format @ ("xml" | "yaml") => {
                        return Err(SqlError::unsupported(format!("EXPLAIN in {format}")));
                    }
                    other => {
                        return Err(SqlError::invalid_parameter(format!(
                            "unrecognized value for EXPLAIN option \"format\": \"{other}\""
                        )));
                    }
                }
            }
            name @ ("generic_plan" | "serialize") => {
                return Err(SqlError::unsupported(format!("the EXPLAIN option {name}")));
            }
            name => return Err(syntax_error(format!("unrecognized EXPLAIN option \"{name}\""))),
        }
        Ok(())
    }
}
