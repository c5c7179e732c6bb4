//! Polymorphic functions with their types filled in, so that only the binder knows of polymorphism.

use crate::{Aggregate, Body, Function, SetReturning};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use unlatch_types::Type;

/// The template's address, whether it is spread, and the types of the arguments and the result.
type Signature = (usize, bool, Vec<Type>, Type);

static INSTANCES: LazyLock<Mutex<FxHashMap<Signature, &'static Function>>> =
    LazyLock::new(Mutex::default);

impl Function {
    /// This function, for exactly these types. Each instance is made once, and kept.
    pub fn instance(&'static self, arguments: &[Type], result: Type) -> &'static Function {
        self.template.unwrap_or(self).intern(self.is_spread(), arguments, result)
    }

    /// The instance of a variadic function that takes its last arguments as one array.
    pub fn spread_instance(&'static self, arguments: &[Type], result: Type) -> &'static Function {
        self.intern(true, arguments, result)
    }

    pub fn is_spread(&self) -> bool {
        self.declared().spread.is_some() && self.spread.is_none()
    }

    fn intern(
        &'static self,
        is_spread: bool,
        arguments: &[Type],
        result: Type,
    ) -> &'static Function {
        let signature = (std::ptr::from_ref(self).addr(), is_spread, arguments.to_vec(), result);
        let mut instances = INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
        instances.entry(signature).or_insert_with(|| {
            let argument_types = &*arguments.to_vec().leak();
            let body = match (self.body, self.spread) {
                (_, Some(spread)) if is_spread => Body::Scalar(spread),
                (Body::Aggregate(body), _) => Body::Aggregate(Aggregate { argument_types, ..body }),
                (Body::SetReturning(body), _) => {
                    Body::SetReturning(SetReturning { argument_types, result_type: result, ..body })
                }
                (body, _) => body,
            };
            let element = arguments.first().and_then(|it| it.element()).unwrap_or(Type::AnyElement);
            let actual = |&(name, ty)| (name, if ty == Type::AnyElement { element } else { ty });
            Box::leak(Box::new(Function {
                columns: self.columns.iter().map(actual).collect::<Vec<_>>().leak(),
                arguments: argument_types,
                result,
                body,
                variadic: false,
                spread: self.spread.filter(|_| !is_spread),
                template: Some(self),
                ..*self
            }))
        })
    }
}
