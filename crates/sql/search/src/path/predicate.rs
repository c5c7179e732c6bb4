//! Conditions. `None` is "unknown", which is also what an error in the data gives.

use super::walk::{Place, Walk};
use super::{Item, unless_of_data};
use unlatch_types::json::Kind;
use unlatch_types::jsonpath::{Predicate, Test};
use unlatch_types::{Datum, Result, Type};

impl<'a: 'v, 'v> Walk<'_, '_, 'a, 'v> {
    pub(super) fn test(
        &mut self,
        predicate: &'v Predicate,
        place: Place<'v>,
    ) -> Result<Option<bool>> {
        self.step()?;
        Ok(match predicate {
            Predicate::And(both) | Predicate::Or(both) => {
                let decisive = Some(matches!(predicate, Predicate::Or(_)));
                let left = self.test(&both[0], place)?;
                let right = if left == decisive { left } else { self.test(&both[1], place)? };
                if right == decisive { right } else { left.and(right) }
            }
            Predicate::Not(operand) => self.test(operand, place)?.map(|truth| !truth),
            Predicate::IsUnknown(operand) => Some(self.test(operand, place)?.is_none()),
            Predicate::Exists(operand) => unless_of_data(self.exists(operand, place))?,
            Predicate::Compare(test, [left, right]) => {
                let Some(left) = unless_of_data(self.operand(left, place))? else {
                    return Ok(None);
                };
                let right = if *test == Test::StartsWith {
                    self.items(right, place)
                } else {
                    self.operand(right, place)
                };
                let Some(right) = unless_of_data(right)? else { return Ok(None) };
                let pairs =
                    left.iter().flat_map(|&one| right.iter().map(move |&other| (one, other)));
                self.any(pairs, |walk, (one, other)| walk.compare(*test, one, other))?
            }
            Predicate::LikeRegex { subject, pattern, flags } => {
                let Some(subjects) = unless_of_data(self.operand(subject, place))? else {
                    return Ok(None);
                };
                self.any(subjects.into_iter(), |walk, it| {
                    it.string().map(|text| walk.is_like(text, pattern, flags)).transpose()
                })?
            }
        })
    }

    /// In lax mode the first true one decides, and in strict mode the first unknown.
    fn any<T>(
        &mut self,
        cases: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Result<Option<bool>>,
    ) -> Result<Option<bool>> {
        let mut verdict = Some(false);
        for case in cases {
            self.step()?;
            match test(self, case)? {
                Some(false) => {}
                decisive if decisive.is_some() == self.is_lax => return Ok(decisive),
                other => verdict = other,
            }
        }
        Ok(verdict)
    }

    fn compare(&mut self, test: Test, left: Item<'v>, right: Item<'v>) -> Result<Option<bool>> {
        let order = match (left, right) {
            _ if test == Test::StartsWith => {
                return Ok(left
                    .string()
                    .zip(right.string())
                    .map(|(whole, start)| whole.starts_with(start)));
            }
            (Item::Moment(left), Item::Moment(right)) => {
                left.compare(right, self.uses_zone, self.call)?
            }
            (Item::Json(left), Item::Json(right)) if left.kind() == right.kind() => {
                match left.kind() {
                    Kind::Array | Kind::Object => None,
                    Kind::Number => Some(left.as_numeric().cmp(&right.as_numeric())),
                    _ => Some(left.payload().cmp(right.payload())),
                }
            }
            _ => {
                return Ok(left
                    .of_kind(Kind::Null)
                    .or(right.of_kind(Kind::Null))
                    .map(|_| test == Test::NotEqual));
            }
        };
        Ok(order.map(|order| match test {
            Test::Equal | Test::StartsWith => order.is_eq(),
            Test::NotEqual => order.is_ne(),
            Test::Less => order.is_lt(),
            Test::LessOrEqual => order.is_le(),
            Test::Greater => order.is_gt(),
            Test::GreaterOrEqual => order.is_ge(),
        }))
    }

    /// XQuery's flags are not those of `regexp_like`.
    fn is_like(&mut self, text: &str, pattern: &str, flags: &str) -> Result<bool> {
        let case = if flags.contains('i') { "i" } else { "c" };
        let lines = match (flags.contains('s'), flags.contains('m')) {
            _ if flags.contains('q') => "q",
            (true, true) => "w",
            (true, false) => "s",
            (false, true) => "n",
            (false, false) => "p",
        };
        let arguments = [text, pattern, &[case, lines].concat()]
            .map(|it| Datum::text(it).copy_to(self.call.arena));
        Ok(self.call.invoke("regexp_like", &[Type::Text; 3], &arguments)?.is_true())
    }
}
