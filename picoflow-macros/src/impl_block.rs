//! What `#[step]`, `#[flow]` and `#[tool_set]` share: taking an impl block apart.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{ImplItem, ImplItemFn, ItemImpl, parse_quote};

use crate::common::{Errors, cfgs, private, runtime};
use crate::hooks::Hook;
use crate::targets;
use crate::tool::{self, Tool};

/// Whether `self` in a tool is a step's state, or a unit struct that the glue makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    State,
    Unit,
}

pub struct ImplBlock {
    /// The impl without its tools.
    pub item: ItemImpl,
    pub tools: Vec<Tool>,
    pub errors: Errors,
    /// The `Hook` expressions of those that the impl overrides.
    hooks: Vec<TokenStream>,
    /// Methods that the trait lacks. They move to the inherent impl, so that each is one error.
    strays: Vec<ImplItem>,
}

impl ImplBlock {
    pub fn parse(mut item: ItemImpl) -> Self {
        let mut errors = Errors::default();
        let mut tools = Vec::new();
        item.items.retain(|member| match tool::parse(member) {
            Some(tool) => {
                tools.extend(errors.keep(tool));
                false
            }
            None => true,
        });
        tool::check_together(&tools, &mut errors);
        let mut block = Self {
            item,
            tools,
            errors,
            hooks: Vec::new(),
            strays: Vec::new(),
        };
        block.take_hooks();
        if block.trait_name().as_deref() != Some("Flow") {
            for option in block.tools.iter().filter_map(Tool::everywhere) {
                let message =
                    "only the flow can offer a tool everywhere. Move it to the `impl Flow`";
                block.errors.add(option, message);
            }
        }
        block
    }

    fn take_hooks(&mut self) {
        let runtime = runtime();
        let trait_name = self.trait_name().unwrap_or_default();
        let known = Hook::all_of(&trait_name);
        for hidden in self
            .item
            .items
            .extract_if(.., |member| matches!(member, ImplItem::Macro(_)))
        {
            let message = "hooks and tools that a macro call writes cannot be seen here, and would never run. \
                Write them out, or have the macro write the whole impl";
            self.errors.add(hidden, message);
        }
        let is_stray = |member: &mut ImplItem| {
            let (ImplItem::Fn(method), [_, ..]) = (member, &known[..]) else {
                return false;
            };
            let Some(hook) = self
                .errors
                .keep(Hook::named(&known, &method.sig, &trait_name))
            else {
                return true;
            };
            self.errors.keep(hook.conform(&mut method.sig));
            let cfgs = cfgs(&method.attrs);
            let variant = hook.skipped_variant().map(|name| format_ident!("{name}"));
            self.hooks
                .extend(variant.map(|variant| quote!(#(#cfgs)* #runtime::Hook::#variant)));
            false
        };
        self.strays = self.item.items.extract_if(.., is_stray).collect();
    }

    pub fn trait_name(&self) -> Option<String> {
        Some(
            self.item
                .trait_
                .as_ref()?
                .0
                .segments
                .last()?
                .ident
                .to_string(),
        )
    }

    fn methods(&self) -> impl Iterator<Item = &ImplItemFn> {
        self.item.items.iter().filter_map(|member| {
            if let ImplItem::Fn(method) = member {
                Some(method)
            } else {
                None
            }
        })
    }

    /// The `ImplInfo` expression.
    pub fn info(&self, receiver: Receiver) -> TokenStream {
        let private = private();
        let owner = &*self.item.self_ty;
        let hooks = &self.hooks;
        let methods = self
            .tools
            .iter()
            .map(|tool| tool::expand(tool, owner, receiver));
        let targets = self.methods().map(|method| targets::find(method, owner));
        quote! {
            #private::ImplInfo { methods: &[#(#methods),*], targets: &[#(#targets)*], hooks: #private::HookSet::of(&[#(#hooks),*]) }
        }
    }
}

/// The errors, the impl, and an inherent impl with the tools.
impl ToTokens for ImplBlock {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let mut item = self.item.clone();
        let errors = &self.errors;
        let strays = &self.strays;
        if item.trait_.is_some() {
            item.attrs.push(parse_quote!(#[allow(refining_impl_trait)]));
        }
        let lints = self
            .item
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("allow"));
        let owner = &item.self_ty;
        let methods = self.tools.iter().filter_map(|tool| tool.method.as_ref());
        tokens.extend(quote!(#errors #item #(#lints)* impl #owner { #(#methods)* #(#strays)* }));
    }
}
