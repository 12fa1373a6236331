//! One field of a form, as its draft and its enum have it.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, ExprPath, GenericArgument, Ident, LitStr, Meta, PathArguments, Result, Type,
    Visibility, parse_quote,
};

use crate::common::{cfgs, private};
use crate::derives;

pub struct Field<'a> {
    ident: &'a Ident,
    visibility: &'a Visibility,
    /// Without its `Option`, since a draft's field is one anyway.
    ty: &'a Type,
    draft: &'a Ident,
    cfgs: Vec<Attribute>,
    /// `rename` and `alias`.
    names: Vec<Meta>,
    read: Option<ExprPath>,
    write: Option<ExprPath>,
}

impl<'a> Field<'a> {
    pub fn parse(field: &'a syn::Field, draft: &'a Ident) -> Result<Self> {
        let mut parsed = Self {
            ident: field.ident.as_ref().expect("a form's fields are named"),
            visibility: &field.vis,
            ty: &field.ty,
            draft,
            cfgs: cfgs(&field.attrs),
            names: Vec::new(),
            read: None,
            write: None,
        };
        for option in derives::serde_options(&field.attrs) {
            match option.path().get_ident().map(Ident::to_string).as_deref() {
                Some("rename" | "alias") => parsed.names.push(option),
                Some("deserialize_with") => parsed.read = Some(path_in(&option)?),
                Some("serialize_with") => parsed.write = Some(path_in(&option)?),
                Some("with") => {
                    let module = path_in(&option)?;
                    parsed.read = Some(parse_quote!(#module::deserialize));
                    parsed.write = Some(parse_quote!(#module::serialize));
                }
                Some("flatten") => {
                    return Err(Error::new_spanned(
                        option,
                        "a form's field cannot be flattened. A nested struct is filled a value at a time as it is",
                    ));
                }
                Some("skip" | "skip_deserializing") => {
                    return Err(Error::new_spanned(
                        option,
                        "every field of a form is the user's to give. Keep this one in the step",
                    ));
                }
                _ => {}
            }
        }
        if parsed.read.is_none() && parsed.write.is_none() {
            parsed.ty = inside_option(&field.ty).unwrap_or(&field.ty);
        }
        Ok(parsed)
    }

    fn adapter(&self, verb: &str) -> Ident {
        format_ident!("__{verb}_{}", self.ident)
    }

    fn doc(&self) -> String {
        format!("The value of `{}`.", self.ident.unraw())
    }

    fn variant_name(&self) -> Ident {
        let name = self.ident.unraw().to_string().to_upper_camel_case();
        // A field such as `_1` has no letter to begin with.
        syn::parse_str(&name).unwrap_or_else(|_| format_ident!("Field{name}"))
    }

    /// The field of the draft.
    pub fn member(&self) -> TokenStream {
        let Self {
            ident,
            visibility,
            ty,
            cfgs,
            names,
            ..
        } = self;
        let doc = self.doc();
        let path = |verb| format!("{}::{}", self.draft, self.adapter(verb));
        let read = self.read.iter().map(|_| path("read"));
        let write = self.write.iter().map(|_| path("write"));
        quote! {
            #(#cfgs)*
            #[doc = #doc]
            #[serde(#(#names,)* #(deserialize_with = #read,)* #(serialize_with = #write,)* skip_serializing_if = "::core::option::Option::is_none")]
            #visibility #ident: ::core::option::Option<#ty>
        }
    }

    /// Functions that apply the field's own `with` to an `Option` of it.
    pub fn adapters(&self) -> TokenStream {
        let private = private();
        let Self { ty, cfgs, .. } = self;
        let read = self.read.as_ref().map(|read| {
            let name = self.adapter("read");
            quote! {
                #(#cfgs)*
                fn #name<'de, D: #private::serde::Deserializer<'de>>(json: D) -> ::core::result::Result<::core::option::Option<#ty>, D::Error> {
                    #read(json).map(::core::option::Option::Some)
                }
            }
        });
        let write = self.write.as_ref().map(|write| {
            let name = self.adapter("write");
            quote! {
                #(#cfgs)*
                fn #name<S: #private::serde::Serializer>(value: &::core::option::Option<#ty>, json: S) -> ::core::result::Result<S::Ok, S::Error> {
                    match value {
                        ::core::option::Option::Some(value) => #write(value, json),
                        ::core::option::Option::None => json.serialize_none(),
                    }
                }
            }
        });
        quote!(#read #write)
    }

    pub fn variant(&self) -> TokenStream {
        let Self { ty, cfgs, .. } = self;
        let doc = self.doc();
        let variant = self.variant_name();
        quote!(#(#cfgs)* #[doc = #doc] #variant(#ty))
    }

    /// The draft's field, with the value that `form` has.
    pub fn known(&self) -> TokenStream {
        let Self { ident, cfgs, .. } = self;
        quote!(#(#cfgs)* #ident: ::core::convert::From::from(form.#ident))
    }

    /// The statement that moves it from `draft` to `fields`.
    pub fn take(&self, choice: &Ident) -> TokenStream {
        let Self { ident, cfgs, .. } = self;
        let variant = self.variant_name();
        quote!(#(#cfgs)* fields.extend(draft.#ident.map(#choice::#variant));)
    }
}

fn path_in(option: &Meta) -> Result<ExprPath> {
    let value = &option.require_name_value()?.value;
    syn::parse2::<LitStr>(quote!(#value))?.parse()
}

fn inside_option(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Option")?;
    match &last.arguments {
        PathArguments::AngleBracketed(inner)
            if let Some(GenericArgument::Type(inner)) = inner.args.first() =>
        {
            Some(inner)
        }
        _ => None,
    }
}
