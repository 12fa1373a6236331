//! `#[step]` on an impl.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ImplItem, ItemImpl, Result, parse_quote};

use crate::common::{no_generics, no_options, private, runtime};
use crate::impl_block::{ImplBlock, Receiver};
use crate::{derives, handler};

pub fn expand(options: TokenStream, item: ItemImpl) -> Result<TokenStream> {
    no_generics(&item.generics, "a step")?;
    let mut block = ImplBlock::parse(item);
    block.errors.keep(no_options(
        options,
        "options go in the #[step(..)] of the struct",
    ));
    let runtime = runtime();
    let private = private();
    let step = block.item.self_ty.clone();
    let is_output =
        |member: &ImplItem| matches!(member, ImplItem::Type(output) if output.ident == "Output");

    let (kind, returns, checks) = match block.trait_name().as_deref() {
        Some("Step") => {
            if !block.item.items.iter().any(is_output) {
                block.item.items.push(parse_quote!(
                    type Output = ::std::string::String;
                ));
            }
            let checks = block.item.items.iter().filter_map(|member| match member {
                ImplItem::Type(output) if is_output(member) => {
                    derives::check_written("is_output", &output.ty, &output.attrs)
                }
                _ => None,
            });
            (
                quote!(Chat),
                quote!(<Self as #runtime::Step>::Output),
                quote!(#(#checks)*),
            )
        }
        Some("FormStep") => (quote!(Filler), quote!(::std::string::String), quote!()),
        Some(other @ ("LogicStep" | "DecisionStep")) => {
            for tool in std::mem::take(&mut block.tools) {
                block.errors.add(
                    &tool.ident,
                    format!("a {other} has no tools. Move this to a chat `Step`, or to the flow"),
                );
            }
            for output in block.item.items.extract_if(.., |member| is_output(member)) {
                block.errors.add(
                    output,
                    format!("a {other} has no structured output. Only a chat `Step` has"),
                );
            }
            let message = format!(
                "a {other} has no tools: remove `use_tools`, `mcp_tools` and `include` from its struct"
            );
            let toolless = quote_spanned!(step.span()=> ::core::assert!(#private::offers_no_tools::<#step>(), #message););
            (
                if other == "LogicStep" {
                    quote!(Logic)
                } else {
                    quote!(Decision)
                },
                quote!(::std::string::String),
                toolless,
            )
        }
        _ => {
            let error = Error::new_spanned(
                &step,
                "#[step] goes on `impl Step`, `impl FormStep`, `impl LogicStep` or `impl DecisionStep`",
            );
            return Ok([error.into_compile_error(), quote!(#block)]
                .into_iter()
                .collect());
        }
    };
    let visit_signals = handler::visits(&block.handlers);
    let info = block.info(Receiver::State);
    let hooks = quote!(&#private::#kind::<#step>(::core::marker::PhantomData));
    let (def, visit_form) = match block.trait_name().as_deref() {
        Some("FormStep") => (
            quote!(of_form::<#step>(#hooks, #info)),
            quote! {
                fn visit_form(visitor: &mut impl #private::StepVisitor) {
                    visitor.visit_form::<Self>();
                }
            },
        ),
        _ => (
            quote!(new::<#step>(#private::Kind::#kind(#hooks), #info)),
            quote!(),
        ),
    };
    Ok(quote! {
        const _: () = { #checks };
        #block

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #runtime::traits::RegisteredStep for #step {
            type Returns = #returns;
            const DEF: &'static #private::StepDef = &#private::StepDef::#def;
            #visit_form
            #visit_signals
        }
    })
}
