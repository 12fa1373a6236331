//! What every macro needs: paths into the runtime, names, doc comments and errors.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Generics, Ident, Item, ItemStruct, LitStr, Meta, Result, Token};

/// On an error the item is still emitted, so that its users report nothing more.
pub fn expand(
    item: proc_macro::TokenStream,
    expand: impl FnOnce(Item) -> Result<TokenStream>,
) -> proc_macro::TokenStream {
    let original = TokenStream::from(item);
    // rustc reports a syntax error better than syn can.
    let Ok(item) = syn::parse2(original.clone()) else {
        return original.into();
    };
    expand(item)
        .unwrap_or_else(|error| [error.into_compile_error(), original].into_iter().collect())
        .into()
}

pub fn expand_struct(
    attribute: &str,
    item: proc_macro::TokenStream,
    of_struct: impl FnOnce(ItemStruct) -> Result<TokenStream>,
) -> proc_macro::TokenStream {
    expand(item, |item| match item {
        Item::Struct(item) => of_struct(item),
        other => Err(Error::new_spanned(
            other,
            format!("#[{attribute}] goes on a struct"),
        )),
    })
}

pub fn misplaced(attribute: &str, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let message = format!(
        "#[{attribute}] works only inside an impl that has #[step], #[flow] or #[tool_set]"
    );
    let error = Error::new(Span::call_site(), message).into_compile_error();
    // A tool's parameter attributes would each be one more error.
    drop(item);
    error.into()
}

/// The runtime crate, under whatever name the user's manifest gives it.
pub fn runtime() -> TokenStream {
    let name = match crate_name("picoflow") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("picoflow"),
    };
    quote!(::#name)
}

pub fn private() -> TokenStream {
    let runtime = runtime();
    quote!(#runtime::__private)
}

/// Makes an error in a call of this path point at the user's tokens.
pub fn respan(path: TokenStream, span: Span) -> TokenStream {
    let located = |mut token: proc_macro2::TokenTree| {
        token.set_span(span);
        token
    };
    path.into_iter().map(located).collect()
}

/// A type as the user wrote it, for messages.
pub fn type_text(ty: &impl ToTokens) -> String {
    ty.to_token_stream()
        .to_string()
        .replace(' ', "")
        .replace(',', ", ")
}

/// Collects errors, so that a macro can report all of them and still emit its impls.
#[derive(Default)]
pub struct Errors(Vec<Error>);

impl Errors {
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn add(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(tokens, message));
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(Error::to_compile_error));
    }
}

pub fn no_options(options: TokenStream, message: &str) -> Result<()> {
    if options.is_empty() {
        Ok(())
    } else {
        Err(Error::new_spanned(options, message))
    }
}

pub fn no_generics(generics: &Generics, what: &str) -> Result<()> {
    if generics.params.is_empty() {
        Ok(())
    } else {
        Err(Error::new_spanned(
            generics,
            format!("{what} cannot be generic"),
        ))
    }
}

/// The items of `option(a, b)`.
pub fn list<T: Parse>(option: &ParseNestedMeta) -> Result<Vec<T>> {
    let content;
    syn::parenthesized!(content in option.input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&content)?
        .into_iter()
        .collect())
}

/// Sets an option that takes one value.
pub fn set_once<T>(slot: &mut Option<T>, option: &ParseNestedMeta, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(option.error("only one of these can be given")),
        None => Ok(()),
    }
}

/// The text of `option = "text"`, which is stored and so must be printable.
pub fn stored_name(option: &ParseNestedMeta) -> Result<LitStr> {
    let name: LitStr = option.value()?.parse()?;
    if name.value().trim().is_empty() || name.value().contains(char::is_control) {
        return Err(Error::new(
            name.span(),
            "a name cannot be empty or hold control characters",
        ));
    }
    Ok(name)
}

/// The options `id` and `aliases`, of a type that has no others.
pub struct StoredId {
    pub id: LitStr,
    pub aliases: Vec<LitStr>,
}

impl StoredId {
    pub fn parse(options: TokenStream, type_name: &Ident, errors: &mut Errors) -> Self {
        let mut id = None;
        let mut aliases = Vec::new();
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident().map(Ident::to_string).as_deref() {
                Some("id") => set_once(&mut id, &option, stored_name(&option)?),
                Some("aliases") => list(&option).map(|more: Vec<LitStr>| aliases.extend(more)),
                _ => Err(option.error("expected `id` or `aliases`")),
            }
        });
        errors.keep(parser.parse2(options));
        let id = id.unwrap_or_else(|| text_of(type_name));
        Self { id, aliases }
    }
}

pub fn text_of(ident: &Ident) -> LitStr {
    LitStr::new(&ident.unraw().to_string(), ident.span())
}

/// FNV-1a.
pub fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

pub fn name(text: &LitStr) -> TokenStream {
    let private = private();
    let hash = hash(&text.value());
    quote!(#private::Name { text: #text, hash: #hash })
}

pub fn type_key(type_name: &str) -> TokenStream {
    let private = private();
    let hash = hash(type_name);
    quote!(#private::type_key(::core::module_path!(), #hash, ::core::line!()))
}

/// Whether the attribute's path ends in `name`, as `#[tool]` and `#[picoflow::tool]` do.
pub fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute
        .path()
        .segments
        .last()
        .is_some_and(|segment| segment.ident == name)
}

pub fn cfgs(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"))
        .cloned()
        .collect()
}

/// The doc comment as a `&'static str` expression, if it says anything.
pub fn doc_comment(attributes: &[Attribute]) -> Option<TokenStream> {
    let mut has_text = false;
    let mut lines = Vec::new();
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"))
    {
        let Meta::NameValue(doc) = &attribute.meta else {
            continue;
        };
        match syn::parse2::<LitStr>(doc.value.to_token_stream()).map(|line| line.value()) {
            Ok(line) => {
                has_text |= !line.trim().is_empty();
                lines.push(line.strip_prefix(' ').unwrap_or(&line).to_token_stream());
            }
            // Such as `include_str!(..)`.
            Err(_) => {
                has_text = true;
                lines.push(doc.value.to_token_stream());
            }
        }
    }
    has_text.then(|| quote!(::core::concat!(#(#lines, "\n"),*).trim_ascii()))
}

pub fn is_path_to(ty: &syn::Type, name: &str) -> bool {
    matches!(ty, syn::Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}
