//! `#[tool_set]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ItemImpl, Result};

use crate::common::{no_generics, no_options, private, type_key};
use crate::impl_block::{ImplBlock, Receiver};

pub fn expand(options: TokenStream, item: ItemImpl) -> Result<TokenStream> {
    no_generics(&item.generics, "a tool set")?;
    let mut block = ImplBlock::parse(item);
    block
        .errors
        .keep(no_options(options, "#[tool_set] takes no options"));
    let private = private();
    let set = &block.item.self_ty;
    let info = block.info(Receiver::Unit);
    let name = set.to_token_stream().to_string().replace(' ', "");
    let key = type_key(&name);
    Ok(quote! {
        #block

        #[automatically_derived]
        impl #private::ToolSet for #set {
            const DEF: &'static #private::ToolSetDef = &#private::ToolSetDef { name: #name, key: #key, body: #info };
        }

        #[automatically_derived]
        impl #private::Caller for #set {}
    })
}
