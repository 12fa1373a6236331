//! `#[flow]` on a struct and on an impl.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Fields, Ident, ItemImpl, ItemStruct, LitInt, LitStr, Result};

use crate::common::{
    Errors, list, no_generics, no_options, private, runtime, set_once, stored_name, text_of,
    type_key,
};
use crate::impl_block::{ImplBlock, Receiver};
use crate::listing::{Listed, Listing};

pub fn expand_struct(options: TokenStream, mut item: ItemStruct) -> Result<TokenStream> {
    no_generics(&item.generics, "a flow")?;
    let flow = &item.ident;
    let mut errors = Errors::default();
    if let fields @ (Fields::Named(_) | Fields::Unnamed(_)) =
        std::mem::replace(&mut item.fields, Fields::Unit)
    {
        errors.add(
            fields,
            "a flow is a unit struct: keep state in steps, and dependencies in services",
        );
    }
    let mut id = None;
    let mut aliases = Vec::<LitStr>::new();
    let mut listing = Listing::default();
    let mut sets = Vec::<Listed>::new();
    let mut version = None::<u32>;
    let parser = syn::meta::parser(|option| {
        match option.path.get_ident().map(Ident::to_string).as_deref() {
            _ if listing.parse(&option)? => {}
            Some("include") => sets.extend(list(&option)?),
            Some("id") => set_once(&mut id, &option, stored_name(&option)?)?,
            Some("aliases") => aliases.extend(list(&option)?),
            Some("version") => set_once(
                &mut version,
                &option,
                option.value()?.parse::<LitInt>()?.base10_parse()?,
            )?,
            _ => {
                return Err(option
                    .error("expected `steps`, `state`, `include`, `id`, `aliases` or `version`"));
            }
        }
        Ok(())
    });
    let is_parsed = errors.keep(parser.parse2(options)).is_some();
    let id = id.unwrap_or_else(|| text_of(flow));
    let version = version.unwrap_or(1);

    let runtime = runtime();
    let private = private();
    let key = type_key(&flow.to_string());
    let visits = listing.visits();
    let listing = listing.table();
    let set_visits = sets.iter().map(|Listed(cfgs, set)| {
        let visitor = quote!(_visitor);
        quote_spanned!(set.span()=> #(#cfgs)* <#set as #private::StepSet>::visit_steps(#visitor);)
    });
    let sets = sets.iter().map(
        |Listed(cfgs, set)| quote_spanned!(set.span()=> #(#cfgs)* <#set as #private::StepSet>::DEF),
    );
    let check = is_parsed.then(
        || quote_spanned!(flow.span()=> const _: () = #private::check_flow::<{ #private::table_size(FLOW) }>(FLOW);),
    );
    let def = quote_spanned!(flow.span()=> const FLOW: &#private::FlowDef = <#flow as #runtime::RegisteredFlow>::DEF;);
    Ok(quote! {
        #errors
        #item

        #[automatically_derived]
        impl #runtime::traits::FlowSteps for #flow {
            const INFO: &'static #private::FlowInfo =
                &#private::FlowInfo { key: #key, id: #id, aliases: &[#(#aliases),*], version: #version, listing: #listing, sets: &[#(#sets),*] };

            fn visit_steps(_visitor: &mut impl #private::StepVisitor) {
                #visits
                #(#set_visits)*
            }
        }

        #[automatically_derived]
        impl #private::Caller for #flow {}

        const _: () = {
            #def
            #check
            #private::inventory::submit!(#private::Discovered(FLOW));
        };
    })
}

pub fn expand_impl(options: TokenStream, item: ItemImpl) -> Result<TokenStream> {
    no_generics(&item.generics, "a flow")?;
    let mut block = ImplBlock::parse(item);
    block.errors.keep(no_options(
        options,
        "options go in the #[flow(..)] of the struct",
    ));
    let runtime = runtime();
    let private = private();
    let flow = block.item.self_ty.clone();
    if block.trait_name().as_deref() != Some("Flow") {
        block.errors.add(&flow, "#[flow] goes on `impl Flow`");
        return Ok(quote!(#block));
    }
    for tool in block.tools.iter().filter(|tool| !tool.defines()) {
        block.errors.add(
            &tool.ident,
            "a flow only defines tools. Put this handler in a step or a #[tool_set]",
        );
    }
    let visit_signals = crate::handler::visits(&block.handlers);
    let info = block.info(Receiver::Unit);
    Ok(quote! {
        #block

        #[automatically_derived]
        impl #runtime::RegisteredFlow for #flow {
            const DEF: &'static #private::FlowDef = &#private::FlowDef::new(&Self, #info);
            #visit_signals
        }
    })
}
