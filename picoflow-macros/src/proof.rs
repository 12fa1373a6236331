//! `#[proof]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemStruct, Result, Visibility};

use crate::common::{Errors, StoredId, no_generics, private, runtime};
use crate::derives;

pub fn expand(options: TokenStream, item: ItemStruct) -> Result<TokenStream> {
    no_generics(&item.generics, "a proof")?;
    let mut errors = check(&item);
    let StoredId { id, aliases } = StoredId::parse(options, &item.ident, &mut errors);

    let runtime = runtime();
    let private = private();
    let proof = &item.ident;
    let checks = item
        .fields
        .iter()
        .map(|field| derives::check("is_state", &field.ty, &field.attrs));
    let mut supplied = derives::missing(&["Clone", "Debug"], &item.attrs);
    supplied.extend(["Serialize", "Deserialize"]);
    let prefix = derives::prefix(&supplied);
    let writes = derives::prefix(&["Serialize"]);
    let reads = derives::prefix(&["Deserialize"]);
    let write = format!("{proof}::serialize");
    let read = format!("{proof}::deserialize");
    let tag = format!("proof {proof}");
    // `remote` makes the derives inherent functions, which the impls below wrap in the proof's id. So
    // after a deploy, other data with the same fields does not read as this proof.
    Ok(quote! {
        #errors
        #prefix
        #[serde(remote = "Self")]
        #item

        const _: () = {
            #(#checks)*

            #writes
            enum __Written<'a> {
                #[serde(rename = #id, serialize_with = #write)]
                Proof(&'a #proof),
            }

            #reads
            #[serde(rename = #tag)]
            enum __Read {
                #[serde(rename = #id, #(alias = #aliases,)* deserialize_with = #read)]
                Proof(#proof),
            }

            impl #private::serde::Serialize for #proof {
                fn serialize<S: #private::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                    #private::serde::Serialize::serialize(&__Written::Proof(self), serializer)
                }
            }

            impl<'de> #private::serde::Deserialize<'de> for #proof {
                fn deserialize<D: #private::serde::Deserializer<'de>>(deserializer: D) -> ::core::result::Result<Self, D::Error> {
                    #private::require_stored::<D::Error>()?;
                    let __Read::Proof(proof) = #private::serde::Deserialize::deserialize(deserializer)?;
                    ::core::result::Result::Ok(proof)
                }
            }

            impl #private::schemars::JsonSchema for #proof where for<'never> #private::AModel: #private::MayWrite<#proof> {
                fn schema_name() -> ::std::borrow::Cow<'static, str> {
                    #id.into()
                }

                fn json_schema(_: &mut #private::schemars::SchemaGenerator) -> #private::schemars::Schema {
                    false.into()
                }
            }

            impl #private::HoldsProof for #proof {}

            impl #runtime::traits::Proof for #proof {
                const ID: &'static str = #id;
            }
        };
    })
}

/// Each of these would let any code make one, or change what it proves.
fn check(item: &ItemStruct) -> Errors {
    let mut errors = Errors::default();
    if item.fields.is_empty() {
        let name = &item.ident;
        errors.add(
            name,
            format!(
                "anyone could make a proof that has no private field. Write `struct {name}(());`"
            ),
        );
    }
    for field in item
        .fields
        .iter()
        .filter(|field| matches!(field.vis, Visibility::Public(_)))
    {
        errors.add(
            &field.vis,
            "anyone could set a proof's `pub` field. Make it private, and give it a getter",
        );
    }
    if derives::missing(&["Default"], &item.attrs).is_empty() {
        errors.add(&item.ident, "anyone could make a proof that derives `Default`. Remove that, and store an `Option` of it");
    }
    errors
}
