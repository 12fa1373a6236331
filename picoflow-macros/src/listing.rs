//! The `steps(..)` and `state(..)` of a flow or a step set, and `#[step_set]` itself.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Fields, ItemStruct, Result, Type};

use crate::common::{Errors, list, no_generics, private, respan, runtime, text_of};

/// An entry of a list, which may have a `#[cfg]`.
pub struct Listed(pub Vec<Attribute>, pub Type);

impl Parse for Listed {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self(input.call(Attribute::parse_outer)?, input.parse()?))
    }
}

#[derive(Default)]
pub struct Listing {
    steps: Vec<Listed>,
    states: Vec<Listed>,
}

impl Listing {
    /// Says whether the option is one of its own.
    pub fn parse(&mut self, option: &ParseNestedMeta) -> Result<bool> {
        let entries = match option.path.get_ident() {
            Some(name) if name == "steps" => &mut self.steps,
            Some(name) if name == "state" => &mut self.states,
            _ => return Ok(false),
        };
        entries.extend(list(option)?);
        Ok(true)
    }

    /// The `Listing` expression.
    pub fn table(&self) -> TokenStream {
        let runtime = runtime();
        let private = private();
        let entries = |listed: &[Listed], check: TokenStream| -> Vec<_> {
            let entry = |Listed(cfgs, ty): &Listed| {
                let check = respan(check.clone(), ty.span());
                quote_spanned!(ty.span()=> #(#cfgs)* #check(<#ty as #runtime::traits::RegisteredStep>::DEF))
            };
            listed.iter().map(entry).collect()
        };
        let steps = entries(&self.steps, quote!(#private::as_step));
        let states = entries(&self.states, quote!(#private::as_state));
        quote!(#private::Listing { steps: &[#(#steps),*], states: &[#(#states),*] })
    }

    /// Statements that show each entry to `_visitor`.
    pub fn visits(&self) -> TokenStream {
        let runtime = runtime();
        let visit = |Listed(cfgs, ty): &Listed| {
            let visitor = quote!(_visitor);
            quote_spanned!(ty.span()=> #(#cfgs)* <#ty as #runtime::traits::RegisteredStep>::visit(#visitor);)
        };
        self.steps.iter().chain(&self.states).map(visit).collect()
    }
}

pub fn expand_set(options: TokenStream, item: ItemStruct) -> Result<TokenStream> {
    no_generics(&item.generics, "a step set")?;
    let mut errors = Errors::default();
    if !matches!(item.fields, Fields::Unit) {
        errors.add(
            &item.fields,
            "a step set is a unit struct: keep what its steps share in a #[state]",
        );
    }
    let mut listing = Listing::default();
    let parser = syn::meta::parser(|option| match listing.parse(&option)? {
        true => Ok(()),
        false => Err(option.error("expected `steps` or `state`")),
    });
    errors.keep(parser.parse2(options));
    let private = private();
    let set = &item.ident;
    let name = text_of(set);
    let table = listing.table();
    let visits = listing.visits();
    Ok(quote! {
        #errors
        #item
        #[automatically_derived]
        impl #private::StepSet for #set {
            const DEF: &'static #private::StepSetDef = &#private::StepSetDef { name: #name, listing: #table };
            fn visit_steps(_visitor: &mut impl #private::StepVisitor) {
                #visits
            }
        }
    })
}
