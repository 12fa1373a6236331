//! `#[form]`: the struct, its draft, and the enum of its fields.

mod field;

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Error, Fields, ItemStruct, LitStr, Result};

use crate::common::{Errors, name, no_generics, private, runtime, set_once, text_of, type_key};
use crate::{derives, tool};
use field::Field;

pub fn expand(options: TokenStream, item: ItemStruct) -> Result<TokenStream> {
    no_generics(&item.generics, "a form")?;
    let form = &item.ident;
    if !matches!(item.fields, Fields::Named(_)) || item.fields.is_empty() {
        return Err(Error::new_spanned(
            form,
            "a form is a struct with at least one named field",
        ));
    }
    let mut errors = Errors::default();
    let type_name = text_of(form);
    let chosen = errors.keep(tool_name(options)).flatten();
    let tool = chosen.unwrap_or_else(|| {
        LitStr::new(
            &format!("update_{}", type_name.value().to_snake_case()),
            form.span(),
        )
    });
    errors.keep(tool::check_name(&tool));

    let draft = format_ident!("{form}Draft");
    let choice = format_ident!("{form}Field");
    let fields = item
        .fields
        .iter()
        .filter_map(|field| errors.keep(Field::parse(field, &draft)));
    let fields: Vec<_> = fields.collect();
    let members = fields.iter().map(Field::member);
    let adapters = fields.iter().map(Field::adapters);
    let variants = fields.iter().map(Field::variant);
    let known = fields.iter().map(Field::known);
    let takes = fields.iter().map(|field| field.take(&choice));

    let runtime = runtime();
    let private = private();
    let visibility = &item.vis;
    let data = derives::prefix(&derives::missing(&derives::DATA, &item.attrs));
    let draft_derives = derives::prefix(&["Clone", "Debug", "Default", "Serialize", "Deserialize"]);
    let renames =
        derives::serde_options(&item.attrs).filter(|option| option.path().is_ident("rename_all"));
    let draft_doc = format!("The values of a [`{form}`] that are known so far.");
    let choice_doc = format!("One field of a [`{form}`], with its value.");
    let key = type_key(&type_name.value());
    let tool = name(&tool);
    Ok(quote! {
        #errors
        #data
        #item

        #[doc = #draft_doc]
        #draft_derives
        #[serde(default, #(#renames),*)]
        #visibility struct #draft { #(#members),* }

        impl #draft { #(#adapters)* }

        #[automatically_derived]
        impl ::core::convert::From<#form> for #draft {
            fn from(form: #form) -> Self {
                Self { #(#known),* }
            }
        }

        #[doc = #choice_doc]
        #[derive(::core::clone::Clone, ::core::fmt::Debug)]
        #[allow(dead_code, clippy::large_enum_variant, clippy::enum_variant_names)]
        #visibility enum #choice { #(#variants),* }

        #[automatically_derived]
        impl #runtime::traits::Form for #form {
            type Draft = #draft;
            type Field = #choice;
            const INFO: &'static #private::FormInfo = &#private::FormInfo { key: #key, type_name: #type_name, tool: #tool };

            fn fields_of(draft: #draft) -> ::std::vec::Vec<#choice> {
                let mut fields = ::std::vec::Vec::new();
                #(#takes)*
                fields
            }
        }
    })
}

fn tool_name(options: TokenStream) -> Result<Option<LitStr>> {
    let mut tool = None;
    let parser = syn::meta::parser(|option| match option.path.is_ident("tool") {
        true => set_once(&mut tool, &option, option.value()?.parse()?),
        false => Err(option.error("expected `tool`")),
    });
    parser.parse2(options).map(|()| tool)
}
