//! What `#[step]`, `#[flow]` and `#[tool_set]` share: taking an impl block apart.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{ImplItem, ImplItemFn, ItemImpl, ReturnType, Type, parse_quote};

use crate::common::{Errors, cfgs, private, runtime};
use crate::targets;
use crate::tool::{self, Tool};

/// Hooks whose trait method returns a future, and which users may still write as `fn`.
const ASYNC_HOOKS: &[&str] = &[
    "on_start",
    "on_restore",
    "on_enter",
    "on_exit",
    "on_crossing",
    "on_response",
    "run",
    "on_decision",
    "on_llm_error",
    "on_llm_blocked",
    "on_decision_error",
    "restore",
];
/// The other hooks that the engine skips unless they are overridden.
const SKIPPED_HOOKS: &[&str] = &["initial_step", "offers"];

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
}

impl ImplBlock {
    pub fn parse(mut item: ItemImpl) -> Self {
        let (mut errors, mut tools) = (Errors::default(), Vec::new());
        item.items.retain(|member| match tool::parse(member) {
            Some(tool) => {
                tools.extend(errors.keep(tool));
                false
            }
            None => true,
        });
        tool::check_together(&tools, &mut errors);
        Self { item, tools, errors }
    }

    pub fn trait_name(&self) -> Option<String> {
        Some(self.item.trait_.as_ref()?.0.segments.last()?.ident.to_string())
    }

    fn methods(&self) -> impl Iterator<Item = &ImplItemFn> {
        self.item.items.iter().filter_map(|member| if let ImplItem::Fn(method) = member { Some(method) } else { None })
    }

    /// The `ImplInfo` expression.
    pub fn info(&self, receiver: Receiver) -> TokenStream {
        let (runtime, private, owner) = (runtime(), private(), &*self.item.self_ty);
        let methods = self.tools.iter().map(|tool| tool::expand(tool, owner, receiver));
        let targets = self.methods().map(|method| targets::find(method, owner));
        let hooks = self.methods().filter_map(|method| {
            let (name, cfgs) = (method.sig.ident.to_string(), cfgs(&method.attrs));
            let is_hook =
                self.item.trait_.is_some() && (ASYNC_HOOKS.contains(&&*name) || SKIPPED_HOOKS.contains(&&*name));
            let variant = is_hook
                .then(|| name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>())?;
            let variant = format_ident!("{variant}");
            Some(quote!(#(#cfgs)* #runtime::Hook::#variant))
        });
        quote! {
            #private::ImplInfo { methods: &[#(#methods),*], targets: &[#(#targets)*], hooks: #private::HookSet::of(&[#(#hooks),*]) }
        }
    }
}

/// The errors, the impl, and an inherent impl with the tools.
impl ToTokens for ImplBlock {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (mut item, errors) = (self.item.clone(), &self.errors);
        if item.trait_.is_some() {
            item.attrs.push(parse_quote!(#[allow(refining_impl_trait)]));
            item.items.iter_mut().for_each(make_async);
        }
        let lints = self.item.attrs.iter().filter(|attribute| attribute.path().is_ident("allow"));
        let (owner, methods) = (&item.self_ty, self.tools.iter().filter_map(|tool| tool.method.as_ref()));
        tokens.extend(quote!(#errors #item #(#lints)* impl #owner { #(#methods)* }));
    }
}

fn make_async(member: &mut ImplItem) {
    let ImplItem::Fn(ImplItemFn { sig, .. }) = member else { return };
    let returns_future = matches!(&sig.output, ReturnType::Type(_, ty) if matches!(**ty, Type::ImplTrait(_)));
    if ASYNC_HOOKS.iter().any(|hook| sig.ident == hook) && !returns_future {
        sig.asyncness.get_or_insert(syn::Token![async](sig.fn_token.span));
    }
}
