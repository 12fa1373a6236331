//! A form step, with its types erased. Values are JSON objects.

use std::any::Any;
use std::marker::PhantomData;

use serde_json::Value;

use super::erased::Pending;
use super::{Name, downcast, downcast_mut};
use crate::error::Result;
use crate::flow::cx::Cx;
use crate::flow::form::{DraftOf, Form, FormStep};
use crate::flow::route::Route;
use crate::flow::step::Verdict;
use crate::json::{self, Misfit};
use crate::schema::schema_of;

pub struct FormInfo {
    pub key: u64,
    pub type_name: &'static str,
    pub tool: Name,
}

pub struct Filler<S>(pub PhantomData<S>);

pub trait FormHooks: Sync {
    fn schema(&self) -> Value;

    /// Reads whole fields as their types, and writes them again under their present names.
    fn respell(&self, fields: &Value) -> Result<Value, Misfit>;

    /// `field` is an object with one property.
    fn check_field<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        field: Value,
        all: Value,
    ) -> Pending<'a, Verdict>;

    fn confirmation<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        form: Value,
    ) -> Pending<'a, Option<Route>>;

    fn on_complete<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        form: Value,
    ) -> Pending<'a, Route>;
}

impl<S: FormStep> FormHooks for Filler<S> {
    fn schema(&self) -> Value {
        schema_of::<S::Form>()
    }

    fn respell(&self, fields: &Value) -> Result<Value, Misfit> {
        let draft: DraftOf<S> = json::from_value_located(fields)?;
        serde_path_to_error::serialize(&draft, serde_json::value::Serializer)
    }

    fn check_field<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        field: Value,
        all: Value,
    ) -> Pending<'a, Verdict> {
        let step = downcast(step);
        Box::pin(async move {
            let draft = json::from_value(&all)?;
            match S::Form::fields_of(json::from_value(&field)?).first() {
                Some(field) => S::check_field(step, cx, field, &draft).await,
                None => Ok(Verdict::Accept),
            }
        })
    }

    fn confirmation<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        form: Value,
    ) -> Pending<'a, Option<Route>> {
        let step = downcast(step);
        Box::pin(async move {
            let form = json::from_value(&form)?;
            S::confirmation(step, cx, &form).await
        })
    }

    fn on_complete<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        form: Value,
    ) -> Pending<'a, Route> {
        let step = downcast_mut(step);
        Box::pin(async move {
            let form = json::from_value(&form)?;
            S::on_complete(step, cx, form).await
        })
    }
}
