//! How a model's calls become a method's arguments.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr};

use super::{Parameter, ParameterKind, Role, Tool};
use crate::common::{cfgs, doc_comment, private, text_of};
use crate::derives;

#[derive(Default)]
pub struct Arguments {
    /// Checks of the types, and any struct that the parameters are gathered into.
    pub definition: TokenStream,
    pub schemas: Vec<TokenStream>,
    /// Statements that bind each parameter from `calls`.
    pub bindings: TokenStream,
}

impl Arguments {
    pub fn of(tool: &Tool, calls: &Ident) -> Self {
        let parameters: Vec<_> = tool.arguments().collect();
        match parameters[..] {
            _ if matches!(tool.role, Role::Group) => Self::group(&parameters, &tool.names, calls),
            [whole] if whole.kind == ParameterKind::Whole => Self::whole(whole, calls),
            _ if parameters.iter().copied().all(is_plain) => Self::table(&parameters, calls),
            _ => Self::derived(&parameters, calls),
        }
    }

    fn group(parameters: &[&Parameter], names: &[LitStr], calls: &Ident) -> Self {
        let private = private();
        let mut arguments = Self::default();
        for (Parameter { ident, ty, .. }, name) in parameters.iter().zip(names) {
            let item = quote_spanned!(ty.span()=> <#ty as #private::GroupParameter>::Arguments);
            let check =
                quote_spanned!(ty.span()=> #private::is_argument::<#item, #private::AsData>(););
            let schema = quote_spanned!(ty.span()=> #private::schema_of::<#item>);
            let binding = quote_spanned!(ty.span()=> let #ident: #ty = #calls.all(#name)?;);
            arguments.definition.extend(check);
            arguments.schemas.push(schema);
            arguments.bindings.extend(binding);
        }
        arguments
    }

    fn whole(Parameter { ident, ty, .. }: &Parameter, calls: &Ident) -> Self {
        let private = private();
        Self {
            definition: quote_spanned!(ty.span()=> #private::is_argument::<#ty, #private::AsData>();),
            schemas: vec![quote_spanned!(ty.span()=> #private::schema_of::<#ty>)],
            bindings: quote_spanned!(ty.span()=> let #ident: #ty = #calls.one()?;),
        }
    }

    /// It means what [`Self::derived`] does, and compiles several times as fast.
    fn table(parameters: &[&Parameter], calls: &Ident) -> Self {
        let private = private();
        let mut rows = Vec::new();
        let mut bindings = TokenStream::new();
        for parameter in parameters {
            let Parameter { ident, ty, .. } = parameter;
            let name = text_of(ident);
            let description = doc_comment(&parameter.attributes).unwrap_or(quote!(""));
            rows.push(
                quote_spanned!(ty.span()=> #private::Parameter::of::<#ty>(#name, #description)),
            );
            bindings.extend(quote_spanned!(ty.span()=> let #ident = #calls.named::<#ty>(#name)?;));
        }
        Self {
            definition: checks(parameters),
            schemas: vec![quote!(|| #private::schema_of_parameters(&[#(#rows),*]))],
            bindings,
        }
    }

    fn derived(parameters: &[&Parameter], calls: &Ident) -> Self {
        let private = private();
        let mut fields = Vec::new();
        let mut patterns = Vec::new();
        for parameter in parameters {
            let Parameter { ident, ty, .. } = parameter;
            let attributes = &parameter.attributes;
            let cfgs = cfgs(attributes);
            fields.push(quote!(#(#attributes)* #ident: #ty));
            patterns.push(quote!(#(#cfgs)* #ident));
        }
        let checks = checks(parameters);
        let derives = derives::prefix(&["Deserialize", "JsonSchema"]);
        Self {
            definition: quote!(#checks #derives #[allow(dead_code)] struct __Arguments { #(#fields),* }),
            schemas: vec![quote!(#private::schema_of::<__Arguments>)],
            bindings: quote!(let __Arguments { #(#patterns),* } = #calls.one()?;),
        }
    }
}

fn checks(parameters: &[&Parameter]) -> TokenStream {
    parameters
        .iter()
        .filter_map(|each| derives::check_written("is_argument", &each.ty, &each.attributes))
        .collect()
}

/// Whether it has nothing that only the derives understand.
fn is_plain(parameter: &Parameter) -> bool {
    parameter.attributes.iter().all(is_prose)
}

/// schemars takes a Markdown heading for a title.
fn is_prose(attribute: &Attribute) -> bool {
    let text = attribute.meta.require_name_value().map(|doc| &doc.value);
    attribute.path().is_ident("doc")
        && matches!(text, Ok(Expr::Lit(ExprLit { lit: Lit::Str(line), .. })) if !line.value().trim().starts_with('#'))
}
