//! `#[data]` and `#[questions]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Fields, Item, ItemStruct, Result};

use crate::common::{Errors, cfgs, doc_comment, no_generics, no_options, private, runtime};
use crate::derives;

fn data_derives(attributes: &[Attribute]) -> TokenStream {
    derives::prefix(&derives::missing(&derives::DATA, attributes))
}

pub fn expand_data(options: TokenStream, item: Item) -> Result<TokenStream> {
    no_options(options, "#[data] takes no options")?;
    let private = private();
    let (attributes, choice) = match &item {
        Item::Struct(item) => (&item.attrs, None),
        Item::Enum(item) => {
            let name = &item.ident;
            let is_choice = item.generics.params.is_empty()
                && item
                    .variants
                    .iter()
                    .all(|variant| variant.fields.is_empty());
            (
                &item.attrs,
                is_choice.then(|| quote!(impl #private::AnswerKind for #name {})),
            )
        }
        other => {
            return Err(Error::new_spanned(
                other,
                "#[data] goes on a struct or an enum",
            ));
        }
    };
    let derives = data_derives(attributes);
    Ok(quote!(#derives #item #choice))
}

pub fn expand_questions(options: TokenStream, item: Item) -> Result<TokenStream> {
    no_options(options, "#[questions] takes no options")?;
    let Item::Struct(ItemStruct {
        attrs,
        ident,
        generics,
        fields: Fields::Named(fields),
        ..
    }) = &item
    else {
        return Err(Error::new_spanned(
            item,
            "#[questions] goes on a struct with named fields",
        ));
    };
    no_generics(generics, "a set of questions")?;
    let mut errors = Errors::default();
    if fields.named.is_empty() {
        errors.add(ident, "a decision needs at least one question");
    }
    for field in fields
        .named
        .iter()
        .filter(|field| doc_comment(&field.attrs).is_none())
    {
        errors.add(
            &field.ident,
            "write the question as this field's doc comment",
        );
    }
    let runtime = runtime();
    let private = private();
    let derives = data_derives(attrs);
    let checks = fields.named.iter().map(|field| {
        let cfgs = cfgs(&field.attrs);
        let ty = &field.ty;
        quote_spanned!(ty.span()=> #(#cfgs)* let _ = is_answer::<#ty>;)
    });
    Ok(quote! {
        #errors
        #derives
        #item
        impl #runtime::traits::Questions for #ident {
            const IS_CHECKED: () = ();
        }
        const _: () = {
            fn is_answer<T: #private::AnswerKind>() {}
            #(#checks)*
        };
    })
}
