//! The items that an expression yields, depth first. Those before an error are kept.

use super::Item;
use smallvec::SmallVec;
use unlatch_functions::Call;
use unlatch_types::json::{Jsonb, Kind};
use unlatch_types::jsonpath::{Accessor, Arithmetic, Expr, LAST_LEVEL, Method};
use unlatch_types::{Numeric, Result, SqlError, SqlState};

const STEPS_BETWEEN_CHECKS: u32 = 4096;

pub(super) type Items<'v> = SmallVec<[Item<'v>; 2]>;

pub(super) struct Walk<'w, 'c, 'a, 'v> {
    pub call: &'w mut Call<'c, 'a>,
    pub root: Jsonb<'v>,
    pub variables: Jsonb<'v>,
    /// Arrays stand for their elements, and other values for arrays of one.
    pub is_lax: bool,
    /// Whether times with and without a zone may be converted to each other.
    pub uses_zone: bool,
    pub steps: u32,
    /// How many objects `keyvalue()` has numbered that are not in the document.
    pub made_objects: i128,
}

/// What changes from one part of a path to another.
#[derive(Clone, Copy)]
pub(super) struct Place<'v> {
    /// `@`.
    pub current: Item<'v>,
    pub last_index: i64,
    /// A step that does not suit an item yields nothing, and not an error.
    pub is_lenient: bool,
}

impl Place<'_> {
    pub fn unsuited(self, state: SqlState, what: &str, due: &str) -> Result<()> {
        if self.is_lenient {
            Ok(())
        } else {
            Err(SqlError::new(state, format!("jsonpath {what} can only be applied to {due}")))
        }
    }
}

impl<'a: 'v, 'v> Walk<'_, '_, 'a, 'v> {
    pub fn number(&self, value: &Numeric) -> Item<'v> {
        Item::Json(Jsonb::of_number(value, self.call.arena))
    }

    pub fn step(&mut self) -> Result<()> {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            self.call.context.check_interrupts()?;
        }
        SqlError::check_stack()
    }

    /// Adds what the accessors make of each item of the expression.
    pub fn evaluate(
        &mut self,
        expr: &'v Expr,
        then: &'v [Accessor],
        place: Place<'v>,
        out: &mut Items<'v>,
    ) -> Result<()> {
        self.step()?;
        let item = match expr {
            Expr::Access(head, accessors) => return self.evaluate(head, accessors, place, out),
            Expr::Root => Item::Json(self.root),
            Expr::Current => place.current,
            Expr::Last => self.number(&i128::from(place.last_index).into()),
            Expr::Literal(literal) => Item::Json(literal.value()),
            Expr::Variable(name) => {
                Item::Json(self.variables.field(name.as_bytes()).ok_or_else(|| {
                    SqlError::new(
                        SqlState::UNDEFINED_OBJECT,
                        format!("could not find jsonpath variable \"{name}\""),
                    )
                })?)
            }
            Expr::Predicate(predicate) => {
                Item::Json(self.test(predicate, place)?.map_or(Jsonb::NULL, Jsonb::of_bool))
            }
            Expr::Arithmetic(operation, operands) => self.compute(*operation, operands, place)?,
            Expr::Signed { is_minus, operand } => {
                for item in self.operand(operand, place)? {
                    let value = item.number().ok_or_else(|| {
                        let message = "operand of unary jsonpath operator is not a numeric value";
                        SqlError::new(SqlState::SQL_JSON_NUMBER_NOT_FOUND, message)
                    })?;
                    self.follow(
                        if *is_minus { self.number(&value.negated()) } else { item },
                        then,
                        place,
                        out,
                    )?;
                }
                return Ok(());
            }
        };
        self.follow(item, then, place, out)
    }

    pub fn items(&mut self, expr: &'v Expr, place: Place<'v>) -> Result<Items<'v>> {
        let mut items = Items::new();
        self.evaluate(expr, &[], place, &mut items).map(|()| items)
    }

    /// In lax mode an array stands for its elements.
    pub fn operand(&mut self, expr: &'v Expr, place: Place<'v>) -> Result<Items<'v>> {
        let mut unwrapped = Items::new();
        for item in self.items(expr, place)? {
            match item.of_kind(Kind::Array).filter(|_| self.is_lax) {
                Some(array) => unwrapped.extend(array.elements().map(Item::Json)),
                None => unwrapped.push(item),
            }
        }
        Ok(unwrapped)
    }

    /// In lax mode an error after the first item does not count.
    pub fn exists(&mut self, expr: &'v Expr, place: Place<'v>) -> Result<bool> {
        let mut items = Items::new();
        let outcome = self.evaluate(expr, &[], place, &mut items);
        if self.is_lax && !items.is_empty() {
            super::unless_of_data(outcome).map(|_| true)
        } else {
            outcome.map(|()| !items.is_empty())
        }
    }

    fn compute(
        &mut self,
        operation: Arithmetic,
        [left, right]: &'v [Expr; 2],
        place: Place<'v>,
    ) -> Result<Item<'v>> {
        let single = |items: Items<'_>, side: &str| {
            only_number(&items).ok_or_else(|| {
                let symbol = operation.spelling();
                let message = format!(
                    "{side} operand of jsonpath operator {symbol} is not a single numeric value"
                );
                SqlError::new(SqlState::SINGLETON_SQL_JSON_ITEM_REQUIRED, message)
            })
        };
        let (left, right) = (self.operand(left, place)?, self.operand(right, place)?);
        let (left, right) = (single(left, "left")?, single(right, "right")?);
        Ok(self.number(&match operation {
            Arithmetic::Add => left.plus(&right),
            Arithmetic::Subtract => left.minus(&right),
            Arithmetic::Multiply => left.times(&right),
            Arithmetic::Divide => left.divided_by(&right),
            Arithmetic::Remainder => left.remainder(&right),
        }?))
    }

    pub fn follow(
        &mut self,
        item: Item<'v>,
        accessors: &'v [Accessor],
        place: Place<'v>,
        out: &mut Items<'v>,
    ) -> Result<()> {
        let Some((first, rest)) = accessors.split_first() else {
            out.push(item);
            return Ok(());
        };
        let unwraps = match first {
            Accessor::Method(method, _) => !matches!(method, Method::Type | Method::Size),
            other => matches!(other, Accessor::Key(_) | Accessor::AnyKey | Accessor::Filter(_)),
        };
        match item.of_kind(Kind::Array).filter(|_| unwraps && self.is_lax) {
            Some(array) => array
                .elements()
                .try_for_each(|it| self.access(Item::Json(it), first, rest, place, out)),
            None => self.access(item, first, rest, place, out),
        }
    }

    fn access(
        &mut self,
        item: Item<'v>,
        accessor: &'v Accessor,
        rest: &'v [Accessor],
        place: Place<'v>,
        out: &mut Items<'v>,
    ) -> Result<()> {
        self.step()?;
        match (accessor, item.of_kind(Kind::Object), item.of_kind(Kind::Array)) {
            (Accessor::Key(key), Some(object), _) => match object.field(key.as_bytes()) {
                Some(value) => self.follow(Item::Json(value), rest, place, out),
                None if place.is_lenient => Ok(()),
                None => Err(SqlError::new(
                    SqlState::SQL_JSON_MEMBER_NOT_FOUND,
                    format!("JSON object does not contain key \"{key}\""),
                )),
            },
            (Accessor::Key(_), ..) => {
                place.unsuited(SqlState::SQL_JSON_MEMBER_NOT_FOUND, "member accessor", "an object")
            }
            (Accessor::AnyKey, Some(container), _) | (Accessor::AnyElement, _, Some(container)) => {
                container
                    .members()
                    .try_for_each(|(_, value)| self.follow(Item::Json(value), rest, place, out))
            }
            (Accessor::AnyKey, ..) => place.unsuited(
                SqlState::SQL_JSON_OBJECT_NOT_FOUND,
                "wildcard member accessor",
                "an object",
            ),
            (Accessor::AnyElement | Accessor::Elements(_), _, None) if !self.is_lax => {
                place.unsuited(SqlState::SQL_JSON_ARRAY_NOT_FOUND, "array accessor", "an array")
            }
            (Accessor::AnyElement, ..) => self.follow(item, rest, place, out),
            (Accessor::Elements(ranges), _, array) => {
                let place = Place { last_index: array.map_or(1, Jsonb::count) as i64 - 1, ..place };
                for (first, last) in ranges {
                    for index in self.indexes(first, last.as_ref(), place)? {
                        self.follow(
                            array.map_or(item, |it| Item::Json(it.member(index as usize).1)),
                            rest,
                            place,
                            out,
                        )?;
                    }
                }
                Ok(())
            }
            (&Accessor::Descendants(first, last), ..) => {
                self.descend(item, 0, (first, last), rest, Place { is_lenient: true, ..place }, out)
            }
            (Accessor::Filter(condition), ..) => {
                match self.test(condition, Place { current: item, ..place })? {
                    Some(true) => self.follow(item, rest, place, out),
                    _ => Ok(()),
                }
            }
            (Accessor::Method(method, arguments), ..) => {
                let results = self.method(*method, arguments, item, place)?;
                results.into_iter().try_for_each(|it| self.follow(it, rest, place, out))
            }
        }
    }

    fn indexes(
        &mut self,
        first: &'v Expr,
        last: Option<&'v Expr>,
        place: Place<'v>,
    ) -> Result<std::ops::RangeInclusive<i64>> {
        let invalid = |problem| {
            SqlError::new(
                SqlState::INVALID_SQL_JSON_SUBSCRIPT,
                format!("jsonpath array subscript is {problem}"),
            )
        };
        let mut index = |expr| {
            let value = only_number(&self.items(expr, place)?)
                .ok_or_else(|| invalid("not a single numeric value"))?;
            value
                .truncate(0)?
                .to_integer::<i32>("integer")?
                .map(i64::from)
                .ok_or_else(|| invalid("out of integer range"))
        };
        let first = index(first)?;
        let last = last.map_or(Ok(first), index)?;
        if !place.is_lenient && (first < 0 || first > last || last > place.last_index) {
            return Err(invalid("out of bounds"));
        }
        Ok(first.max(0)..=last.min(place.last_index))
    }

    /// The level `last` alone means the leaves.
    fn descend(
        &mut self,
        item: Item<'v>,
        level: u32,
        levels: (u32, u32),
        rest: &'v [Accessor],
        place: Place<'v>,
        out: &mut Items<'v>,
    ) -> Result<()> {
        self.step()?;
        let container = item.of_kind(Kind::Object).or(item.of_kind(Kind::Array));
        if level >= levels.0
            || (levels == (LAST_LEVEL, LAST_LEVEL) && level > 0 && container.is_none())
        {
            self.follow(item, rest, place, out)?;
        }
        let mut members =
            container.filter(|_| level < levels.1).into_iter().flat_map(Jsonb::members);
        members.try_for_each(|(_, value)| {
            self.descend(Item::Json(value), level + 1, levels, rest, place, out)
        })
    }
}

fn only_number(items: &[Item<'_>]) -> Option<Numeric> {
    if let [only] = items { only.number() } else { None }
}
