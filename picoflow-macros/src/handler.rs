//! `#[on_signal]` methods.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, Ident, ImplItem, ImplItemFn, Meta, ReceiverKind, Result, ReturnType, Type,
};

use crate::common::{cfgs, is_named, is_path_to, private, runtime};
use crate::impl_block::Receiver;

pub struct Handler {
    /// Without its `#[on_signal]`.
    pub method: ImplItemFn,
    /// The owned type, also when the method borrows it.
    signal: Type,
    parameters: Vec<Parameter>,
}

#[derive(Clone, Copy, PartialEq)]
enum Parameter {
    Cx,
    Signal { is_borrowed: bool },
}

impl Handler {
    /// `None` if the member is not a handler.
    pub fn parse(member: &ImplItem) -> Option<Result<Self>> {
        let ImplItem::Fn(method) = member else {
            return None;
        };
        let mut method = method.clone();
        let position = (method.attrs.iter()).position(|it| is_named(it, "on_signal"))?;
        let marker = method.attrs.remove(position);
        let is_tool = |it| is_named(it, "tool") || is_named(it, "tools");
        Some(match marker.meta {
            _ if method.attrs.iter().any(is_tool) => Err(Error::new_spanned(
                marker,
                "a method is a tool or a signal's handler, not both",
            )),
            Meta::Path(_) => Self::build(method),
            _ => Err(Error::new_spanned(
                marker,
                "#[on_signal] takes no options: the type of the method's parameter names the signal",
            )),
        })
    }

    fn build(method: ImplItemFn) -> Result<Self> {
        let mut parameters = Vec::new();
        let mut signals = Vec::new();
        for input in &method.sig.inputs {
            let FnArg::Typed(typed) = input else { continue };
            let (ty, is_borrowed) = match &*typed.ty {
                Type::Reference(reference) => (&*reference.elem, true),
                owned => (owned, false),
            };
            if is_borrowed && is_path_to(ty, "Cx") {
                parameters.push(Parameter::Cx);
            } else {
                parameters.push(Parameter::Signal { is_borrowed });
                signals.push(ty.clone());
            }
        }
        let receiver = method.sig.receiver();
        let borrows_self =
            receiver.is_some_and(|it| matches!(it.kind, ReceiverKind::Reference(..)));
        let is_generic = method.sig.generics.type_params().next().is_some();
        match <[Type; 1]>::try_from(signals) {
            Ok([signal]) if borrows_self && !is_generic && parameters.len() <= 2 => Ok(Self {
                method,
                signal,
                parameters,
            }),
            _ => Err(Error::new_spanned(
                &method.sig.ident,
                "write a handler as `fn name(&mut self, cx: &mut Cx, signal: YourSignal) -> Route`. It may leave out `cx` and the route",
            )),
        }
    }

    /// The `OnSignal` expression.
    pub fn expand(&self, owner: &Type, receiver: Receiver) -> TokenStream {
        let runtime = runtime();
        let private = private();
        let Self {
            method, signal: ty, ..
        } = self;
        let ident = &method.sig.ident;
        let [state, cx, json, signal, returned] = ["state", "cx", "json", "signal", "returned"]
            .map(|name| Ident::new(name, Span::mixed_site()));
        let this = receiver.bind(&state, owner);
        let passed = self.parameters.iter().map(|parameter| match parameter {
            Parameter::Cx => quote!(#cx),
            Parameter::Signal { is_borrowed: true } => quote!(&#signal?),
            Parameter::Signal { is_borrowed: false } => quote!(#signal?),
        });
        let wait = method.sig.asyncness.map(|_| quote!(.await));
        let output = match &method.sig.output {
            ReturnType::Type(_, ty) => ty.span(),
            ReturnType::Default => ident.span(),
        };
        let located = Ident::new("returned", Span::mixed_site().located_at(output));
        let route = quote_spanned!(output=> #private::route_of_handler(#located));
        // Spanned, so that an error about `Send` points at the method.
        let future = quote_spanned! {ident.span()=>
            #private::signal_future(async move {
                let #returned = <#owner>::#ident(#state, #(#passed),*)#wait;
                #route
            })
        };
        let info = quote_spanned!(ty.span()=> <#ty as #runtime::signals::Signal>::INFO);
        let decode = quote_spanned!(ty.span()=> #private::decode_signal::<#ty>);
        let cfgs = cfgs(&method.attrs);
        quote! {
            #(#cfgs)*
            #[allow(unused_variables, clippy::let_unit_value)]
            #private::OnSignal {
                signal: #info,
                handler: |#state, #cx, #json| { let #signal = #decode(#json); #this #future },
            }
        }
    }
}

/// The `visit_signals` method of a step or a flow.
pub fn visits(handlers: &[Handler]) -> Option<TokenStream> {
    let private = private();
    let visits = handlers.iter().map(|Handler { method, signal, .. }| {
        let cfgs = cfgs(&method.attrs);
        quote!(#(#cfgs)* <#private::Named<#signal>>::visit_signal(_visitor);)
    });
    (!handlers.is_empty()).then(|| {
        quote!(fn visit_signals(_visitor: &mut impl #private::StepVisitor) {
 #[allow(unused_imports)]
 use #private::NotASignal as _;
 #(#visits)* })
    })
}
