//! The fields of a composite type as a stored text knows them.
//!
//! The text keeps the names that they had and ignores those added since, as it does for the columns
//! of a table in FROM.

use crate::binder::Binder;
use crate::stored::Pins;
use unlatch_catalog::{Pin, owner};
use unlatch_types::{Field, Oid, Shape};

pub(crate) struct KnownField {
    pub name: String,
    pub place: usize,
    /// As it is now.
    pub field: &'static Field,
    /// What to [pin](Binder::pin_columns) if it is used. Only a text that is being recorded has it.
    pub origin: Option<(Oid, i16)>,
}

impl Binder<'_> {
    pub(crate) fn known_fields(&mut self, shape: Shape) -> Vec<KnownField> {
        let number = |place: usize| place as i16 + 1;
        let (oid, fields) = (owner(shape.composite_type().oid()), shape.fields().iter());
        let (mut pinned, mut recorded) = (None, None);
        match &mut self.pins {
            _ if oid < Oid::FIRST_USER => {}
            Pins::Replaying(sql) => pinned = sql.fields_of(oid),
            Pins::Recording(pins) => {
                let names = fields.clone().map(|(place, it)| (number(place), it.name.clone()));
                let pin = (u32::MAX, Pin::Fields { oid, names: names.collect() });
                pins.extend((!pins.contains(&pin)).then_some(pin));
                recorded = Some(oid);
            }
            _ => {}
        }
        let known = |(place, field): (usize, &'static Field)| {
            let name = match pinned {
                Some(names) => {
                    &names[names.binary_search_by_key(&number(place), |it| it.0).ok()?].1
                }
                None => &field.name,
            };
            Some(KnownField {
                name: name.clone(),
                place,
                field,
                origin: recorded.map(|oid| (oid, number(place))),
            })
        };
        fields.filter_map(known).collect()
    }

    /// One that the text uses.
    pub(crate) fn known_field(
        &mut self,
        shape: Shape,
        name: &str,
    ) -> Option<(usize, &'static Field)> {
        let known = self.known_fields(shape).into_iter().find(|it| it.name == name)?;
        self.pin_columns([known.origin]);
        Some((known.place, known.field))
    }
}
