//! PostgreSQL's built-in objects, from the files that `make facts` writes.
//!
//! They give an object its OID and its description. Whether it is listed follows from whether
//! Unlatch has it. Nothing is read until it is asked for.

use crate::scope::Scope;
use crate::source::Sink;
use crate::value::Value;
use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};
use unlatch_catalog::IndexMethod;
use unlatch_functions::{Function, find_cast, functions_named, operators_named};
use unlatch_types::{Datum, Oid, Result, Type};

/// What the types of users name as their input and output functions.
const CODEC_FAMILIES: [&str; 5] = ["enum_", "domain_", "record_", "range_", "multirange_"];

pub(crate) struct Facts {
    pub relation: &'static str,
    pub keys: &'static [&'static str],
    text: &'static str,
    is_built: fn(Fact) -> bool,
    table: OnceLock<Parsed>,
}

struct Parsed {
    header: Vec<&'static str>,
    lines: Vec<&'static str>,
    /// For each column, the lines that have each of its values.
    indexes: Vec<OnceLock<HashMap<&'static str, Vec<&'static str>>>>,
}

/// One row.
#[derive(Clone, Copy)]
pub(crate) struct Fact {
    header: &'static [&'static str],
    line: &'static str,
}

macro_rules! facts {
    ($($name:ident: $relation:literal by [$($key:ident)*] if $is_built:expr;)*) => {
        $(pub(crate) static $name: Facts = Facts {
            relation: $relation,
            keys: &[$(stringify!($key)),*],
            text: include_str!(concat!("../facts/", $relation, ".tsv")),
            is_built: $is_built,
            table: OnceLock::new(),
        };)*

        pub(crate) static ALL: &[&Facts] = &[$(&$name),*];
    };
}

facts! {
    RELATIONS: "relations" by [] if |_| true;
    KEYWORDS: "keywords" by [] if |_| true;
    TYPES: "pg_type" by [oid typname typnamespace typrelid typarray]
        if |it| it.ty("oid").is_some() || it.text("typtype") == "p";
    RANGES: "pg_range" by [rngtypid] if |it| it.ty("rngtypid").is_some();
    FUNCTIONS: "pg_proc" by [oid proname pronamespace] if |it| is_callable(it) || is_supporting(it);
    AGGREGATES: "pg_aggregate" by [aggfnoid] if |it| FUNCTIONS.has(it, "aggfnoid");
    OPERATORS: "pg_operator" by [oid oprname] if |it| {
        let operands = ["oprleft", "oprright"].map(|side| it.text(side));
        let operands = operands.into_iter().filter(|&oid| oid != "0");
        operators_named(it.text("oprname")).iter().any(|known| takes(known, operands.clone()))
    };
    CASTS: "pg_cast" by [oid castsource castfunc] if |it| {
        it.ty("castsource").zip(it.ty("casttarget")).and_then(|(from, to)| find_cast(from, to))
            .is_some()
    };
    METHODS: "pg_am" by [oid amname] if |_| true;
    CLASSES: "pg_opclass" by [oid opcname] if |it| {
        let mut classes = IndexMethod::ALL.into_iter().flat_map(IndexMethod::classes);
        let oid = it.oid("oid");
        classes.any(|known| known.oid == oid) && it.ty("opcintype").is_some()
    };
    FAMILIES: "pg_opfamily"
        by [oid opfname] if |it| CLASSES.find("opcfamily", it.text("oid")).next().is_some();
    STRATEGIES: "pg_amop" by [amopfamily amopopr]
        if |it| FAMILIES.has(it, "amopfamily") && OPERATORS.has(it, "amopopr");
    LANGUAGES: "pg_language" by [oid lanname] if |_| true;
    ABBREVIATIONS: "pg_timezone_abbrevs" by [] if |_| true;
    TABLESPACES: "pg_tablespace" by [oid spcname] if |_| true;
    COLLATIONS: "pg_collation" by [oid collname] if |_| true;
    CONFIGURATIONS: "pg_ts_config" by [oid cfgname] if |_| true;
    MAPPINGS: "pg_ts_config_map" by [mapcfg] if |_| true;
    PARSERS: "pg_ts_parser" by [oid prsname] if |_| true;
    TEMPLATES: "pg_ts_template" by [oid tmplname] if |_| true;
    DICTIONARIES: "pg_ts_dict" by [oid dictname] if |_| true;
}

pub(crate) fn function(name: &str, arguments: &[Oid]) -> Option<Oid> {
    let types: Vec<_> = arguments.iter().map(Oid::to_string).collect();
    let found =
        FUNCTIONS.find("proname", name).find(|it| it.text("proargtypes") == types.join(" "));
    found.map(|it| it.oid("oid"))
}

pub(crate) fn operator(symbol: &str, operands: [Oid; 2]) -> Option<Oid> {
    let mut all = OPERATORS.find("oprname", symbol);
    all.find(|it| [it.oid("oprleft"), it.oid("oprright")] == operands).map(|it| it.oid("oid"))
}

pub(crate) fn takes<'a>(function: &Function, oids: impl Iterator<Item = &'a str>) -> bool {
    oids.map(|oid| oid.parse().ok()).eq(function.arguments.iter().map(|ty| Some(ty.oid().0)))
}

fn is_callable(function: Fact) -> bool {
    let types = function.text("proargtypes").split_ascii_whitespace();
    let is_variadic = function.text("provariadic") != "0";
    let mut known = functions_named(function.text("proname")).iter();
    known.any(|it| takes(it, types.clone()) || is_variadic && it.variadic)
}

/// Whether another row names it as what does its work. Drivers tell types apart by such names.
fn is_supporting(function: Fact) -> bool {
    static NAMED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let users = [
            (&TYPES, "typsubscript typinput typoutput typreceive typsend typmodin typmodout"),
            (&RANGES, "rngcanonical rngsubdiff"),
            (&OPERATORS, "oprcode"),
            (&CASTS, "castfunc"),
            (&METHODS, "amhandler"),
        ];
        let named = users.into_iter().flat_map(|(facts, columns)| {
            facts.all().flat_map(move |it| columns.split(' ').map(move |column| it.text(column)))
        });
        named.collect()
    });
    let is_codec = |family| function.text("proname").strip_prefix(family);
    CODEC_FAMILIES
        .into_iter()
        .any(|it| matches!(is_codec(it), Some("in" | "out" | "recv" | "send")))
        || NAMED.contains(function.text("oid"))
}

impl Facts {
    fn parsed(&'static self) -> &'static Parsed {
        self.table.get_or_init(|| {
            let mut lines = self.text.lines();
            let header: Vec<_> = lines.next().unwrap_or_default().split('\t').collect();
            let indexes = header.iter().map(|_| OnceLock::new()).collect();
            Parsed { header, lines: lines.collect(), indexes }
        })
    }

    fn built(&'static self, lines: &'static [&'static str]) -> impl Iterator<Item = Fact> {
        let header = &self.parsed().header;
        lines.iter().map(move |line| Fact { header, line }).filter(|&fact| (self.is_built)(fact))
    }

    pub fn all(&'static self) -> impl Iterator<Item = Fact> {
        self.built(&self.parsed().lines)
    }

    /// Those that have a text in a column. None, if the file lacks that column.
    pub fn find(&'static self, column: &str, text: &str) -> impl Iterator<Item = Fact> + use<> {
        let Parsed { header, lines, indexes } = self.parsed();
        let index = header.iter().position(|&it| it == column).map(|position| {
            indexes[position].get_or_init(|| {
                let mut index = HashMap::<_, Vec<_>>::new();
                for &line in lines {
                    index.entry(Fact { header, line }.text(column)).or_default().push(line);
                }
                index
            })
        });
        self.built(index.and_then(|index| index.get(text)).map_or(&[], Vec::as_slice))
    }

    pub fn with_oid(&'static self, oid: Oid) -> Option<Fact> {
        self.find("oid", &oid.to_string()).next()
    }

    pub fn oid_named(&'static self, column: &str, name: &str) -> Oid {
        self.find(column, name).next().map_or(Oid::INVALID, |it| it.oid("oid"))
    }

    /// Whether the object is listed whose OID is in a column of another's row.
    fn has(&'static self, other: Fact, column: &str) -> bool {
        self.find("oid", other.text(column)).next().is_some()
    }

    pub fn rows(&'static self, sink: &mut Sink<'_>, scope: &Scope<'_>) -> Result<()> {
        let key = sink.key.map(|(position, value)| (&*sink.relation.columns[position].name, value));
        let found: Vec<_> = match key {
            Some((name, Datum::Int(number))) if self.parsed().header.contains(&name) => {
                self.find(name, &number.to_string()).collect()
            }
            Some((name, text @ Datum::Bytes(_))) => self.find(name, text.as_str()).collect(),
            // The column is blank in every row.
            Some((_, Datum::Int(1..))) => Vec::new(),
            _ => self.all().collect(),
        };
        let value = |fact: Fact, column: &str| match column {
            "lanacl" => Some(scope.acl(fact.oid("oid"))),
            _ => fact.value(column),
        };
        found.into_iter().try_for_each(|fact| sink.row(&|column| Ok(value(fact, column))))
    }
}

impl Fact {
    fn get(self, column: &str) -> Option<&'static str> {
        self.line.split('\t').nth(self.header.iter().position(|&it| it == column)?)
    }

    pub fn text(self, column: &str) -> &'static str {
        self.get(column).unwrap_or_default()
    }

    pub fn oid(self, column: &str) -> Oid {
        Oid(self.text(column).parse().unwrap_or(0))
    }

    pub fn ty(self, column: &str) -> Option<Type> {
        Type::from_oid(self.oid(column))
    }

    pub fn value(self, column: &str) -> Option<Value> {
        self.get(column).map(|text| if text == "\\N" { Value::NULL } else { Value::Literal(text) })
    }
}
