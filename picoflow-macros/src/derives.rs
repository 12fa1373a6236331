//! Derives through the runtime's own serde and schemars, so that users need neither.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Meta, Path, Token, Type};

use crate::common::{cfgs, private};

pub const DATA: [&str; 5] = ["Clone", "Debug", "Serialize", "Deserialize", "JsonSchema"];

/// Options of `#[serde]` and `#[schemars]` that ask the same of a field's type.
const KEEP_BOUNDS: [&str; 7] = [
    "alias",
    "default",
    "description",
    "length",
    "range",
    "regex",
    "rename",
];

/// Those of `traits` that the item does not derive itself.
pub fn missing<'a>(traits: &[&'a str], attributes: &[Attribute]) -> Vec<&'a str> {
    let derives = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("derive"));
    let paths = derives
        .flat_map(|derive| derive.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated))
        .flatten();
    let derived: Vec<_> = paths
        .filter_map(|path| {
            path.segments
                .last()
                .map(|segment| segment.ident.to_string())
        })
        .collect();
    traits
        .iter()
        .copied()
        .filter(|name| !derived.iter().any(|derived| derived == name))
        .collect()
}

/// Whether the item has `#[serde(option)]` or `#[serde(option = ..)]`.
pub fn has_serde_option(attributes: &[Attribute], option: &str) -> bool {
    serde_options(attributes).any(|meta| meta.path().is_ident(option))
}

pub fn serde_options(attributes: &[Attribute]) -> impl Iterator<Item = Meta> {
    let serde = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"));
    serde.flat_map(options_of).flatten()
}

fn options_of(attribute: &Attribute) -> syn::Result<Punctuated<Meta, Token![,]>> {
    attribute.parse_args_with(Punctuated::parse_terminated)
}

/// A statement that asserts a field's bounds with a message of ours, ahead of the derives' many.
/// A field is left to the derives if an attribute may lift those bounds, or its type names `Self`.
pub fn check(function: &str, ty: &Type, attributes: &[Attribute]) -> Option<TokenStream> {
    check_with(function, ty, attributes, None)
}

/// As [`check`], for what a model writes. The compiler infers whether that is data or holds a proof.
pub fn check_written(function: &str, ty: &Type, attributes: &[Attribute]) -> Option<TokenStream> {
    check_with(function, ty, attributes, Some(quote!(, _)))
}

fn check_with(
    function: &str,
    ty: &Type,
    attributes: &[Attribute],
    inferred: Option<TokenStream>,
) -> Option<TokenStream> {
    let is_plain = |attribute: &Attribute| {
        let keeps_bounds =
            |option: &Meta| KEEP_BOUNDS.iter().any(|name| option.path().is_ident(name));
        ["doc", "cfg"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
            || options_of(attribute).is_ok_and(|options| options.iter().all(keeps_bounds))
    };
    let private = private();
    let function = format_ident!("{function}");
    let cfgs = cfgs(attributes);
    let names_self = ty.to_token_stream().to_string().contains("Self");
    (attributes.iter().all(is_plain) && !names_self)
        .then(|| quote_spanned!(ty.span()=> #(#cfgs)* #private::#function::<#ty #inferred>();))
}

/// `#[derive(..)]` of `traits`, with the attributes that tell those derives where their crates are.
pub fn prefix(traits: &[&str]) -> TokenStream {
    let private = private();
    let paths = traits.iter().map(|name| {
        let ident = format_ident!("{name}");
        match *name {
            "Serialize" | "Deserialize" => quote!(#private::serde::#ident),
            "JsonSchema" => quote!(#private::schemars::#ident),
            _ => quote!(::core::prelude::v1::#ident),
        }
    });
    let locate = |helper: &str, needed: bool| {
        let helper = format_ident!("{helper}");
        let path = quote!(#private::#helper)
            .into_token_stream()
            .to_string()
            .replace(' ', "");
        needed.then(|| quote!(#[#helper(crate = #path)]))
    };
    let serde = locate(
        "serde",
        traits.contains(&"Serialize") || traits.contains(&"Deserialize"),
    );
    let schemars = locate("schemars", traits.contains(&"JsonSchema"));
    quote!(#[derive(#(#paths),*)] #serde #schemars)
}
