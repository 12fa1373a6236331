//! `#[step]` on a struct, and `#[state]`: its derives, and the table of its names and fields.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Field, Fields, Ident, ItemStruct, LitStr, Path, Result, Type};

use crate::common::{
    Errors, cfgs, list, name, no_generics, private, runtime, set_once, stored_name, text_of,
    type_key, type_text,
};
use crate::derives;

const SUPPLIED: [&str; 4] = ["Default", "Clone", "Serialize", "Deserialize"];

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Step,
    State,
}

#[derive(Default)]
struct Options {
    input: Option<Type>,
    id: Option<LitStr>,
    aliases: Vec<LitStr>,
    memory: Option<LitStr>,
    use_tools: Vec<LitStr>,
    mcp_tools: Vec<LitStr>,
    includes: Vec<Path>,
    manual: Vec<Ident>,
    is_customers: bool,
}

impl Options {
    fn is_manual(&self, name: &str) -> bool {
        self.manual.iter().any(|manual| manual == name)
    }

    fn parse(&mut self, tokens: TokenStream, holder: Holder) -> Result<()> {
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident().map(Ident::to_string).as_deref() {
                Some("id") => set_once(&mut self.id, &option, stored_name(&option)?)?,
                Some("aliases") => self.aliases.extend(list(&option)?),
                Some("manual") => self.manual.extend(list(&option)?),
                Some("customer") if holder == Holder::State => self.is_customers = true,
                _ if holder == Holder::State => {
                    return Err(option.error("expected `customer`, `id`, `aliases` or `manual`"));
                }
                Some("memory") => set_once(&mut self.memory, &option, stored_name(&option)?)?,
                Some("use_tools") => self.use_tools.extend(list(&option)?),
                Some("mcp_tools") => self.mcp_tools.extend(list(&option)?),
                Some("include") => self.includes.extend(list(&option)?),
                Some("input") => set_once(&mut self.input, &option, option.value()?.parse()?)?,
                _ => {
                    return Err(option
                        .error("expected `id`, `aliases`, `input`, `memory`, `use_tools`, `include`, `mcp_tools` or `manual`"));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        match self
            .manual
            .iter()
            .find(|name| !SUPPLIED.iter().any(|supplied| name == supplied))
        {
            Some(name) => Err(Error::new(
                name.span(),
                "expected `Default`, `Clone`, `Serialize` or `Deserialize`",
            )),
            None => Ok(()),
        }
    }
}

pub fn expand(tokens: TokenStream, mut item: ItemStruct, holder: Holder) -> TokenStream {
    let mut errors = Errors::default();
    let mut options = Options::default();
    errors.keep(options.parse(tokens, holder));
    if let Fields::Unnamed(fields) = &item.fields {
        errors.add(
            fields,
            "a step's fields need names, since they are stored by name",
        );
    }
    if errors.keep(no_generics(&item.generics, "a step")).is_none() {
        return quote!(#errors #item);
    }
    let ident = item.ident.clone();
    let attributes = item.fields.iter().flat_map(|field| &field.attrs);
    let is_never_merged = holder == Holder::State && !options.is_customers;
    for reducer in
        attributes.filter(|attribute| is_never_merged && attribute.path().is_ident("reduce"))
    {
        errors.add(reducer, "a branch publishes only its own step, so a #[state] has no reducer. Put the field in that step");
    }
    let fields: Vec<_> = item
        .fields
        .iter_mut()
        .filter_map(|field| field_entry(&ident, field, &mut errors))
        .collect();
    let is_customised = |attribute: &Attribute| {
        ["serde", "cfg_attr"]
            .iter()
            .any(|name| attribute.path().is_ident(name))
    };
    let is_derived = options.manual.iter().all(|name| name == "Default")
        && !item.attrs.iter().any(is_customised);
    let checked = item.fields.iter().filter(|_| is_derived);
    let mut checks: Vec<_> = checked
        .map(|field| derives::check("is_state", &field.ty, &field.attrs))
        .collect();
    let mut supplied = derives::missing(&SUPPLIED, &item.attrs);
    supplied.retain(|name| !options.is_manual(name));
    if supplied.contains(&"Default") {
        checks.extend(
            item.fields
                .iter()
                .map(|field| derives::check("has_default", &field.ty, &field.attrs)),
        );
    }
    let (prefix, unit_serde) = supply_traits(&mut item, supplied, &options);

    let runtime = runtime();
    let private = private();
    let type_name = text_of(&ident);
    let Options {
        id,
        aliases,
        memory,
        use_tools,
        mcp_tools,
        includes,
        is_customers,
        ..
    } = &options;
    let id = name(id.as_ref().unwrap_or(&type_name));
    let key = type_key(&type_name.value());
    let aliases = aliases.iter().map(name);
    let use_tools = use_tools.iter().map(name);
    let memory = memory
        .as_ref()
        .map_or(quote!(None), |memory| quote!(Some(#memory)));
    let includes = includes
        .iter()
        .map(|set| quote_spanned!(set.span()=> <#set as #private::ToolSet>::DEF));
    let is_step = holder == Holder::Step;
    let Input {
        info: input,
        visit,
        implementation,
    } = options
        .input
        .as_ref()
        .map_or_else(Input::none, |input| Input::of(&ident, input));
    let registration = (!is_step).then(|| {
        quote! {
            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #runtime::traits::RegisteredStep for #ident {
                type Returns = ::std::string::String;
                const DEF: &'static #private::StepDef = &#private::StepDef::of_state::<Self>();
            }
        }
    });
    quote! {
        #errors
        const _: () = { #(#checks)* };
        #prefix
        #item
        #unit_serde

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #runtime::traits::StepState for #ident {
            const INFO: &'static #private::StateInfo = &#private::StateInfo {
                id: #id,
                aliases: &[#(#aliases),*],
                key: #key,
                type_name: #type_name,
                memory: ::core::option::Option::#memory,
                use_tools: &[#(#use_tools),*],
                mcp_tools: &[#(#mcp_tools),*],
                fields: &[#(#fields),*],
                is_step: #is_step,
                is_customers: #is_customers,
                input: ::core::option::Option::#input,
            };
            const INCLUDES: &'static [&'static #private::ToolSetDef] = &[#(#includes),*];
            #visit
        }
        #implementation
        #registration

        #[automatically_derived]
        impl #private::Caller for #ident {
            fn snapshot(&self) -> ::core::option::Option<::std::sync::Arc<dyn #private::DynState>> {
                ::core::option::Option::Some(#private::DynState::duplicate(self))
            }
        }
    }
}

/// What `input = T` adds.
struct Input {
    info: TokenStream,
    visit: TokenStream,
    implementation: TokenStream,
}

impl Input {
    fn none() -> Self {
        Self {
            info: quote!(None),
            visit: quote!(),
            implementation: quote!(),
        }
    }

    fn of(step: &Ident, input: &Type) -> Self {
        let runtime = runtime();
        let private = private();
        let name = type_text(input);
        // By the step, so that a type which cannot be stored is reported only once.
        Self {
            info: quote!(Some(#private::InputInfo::of::<Self>(#name))),
            visit: quote! {
                fn visit_input(visitor: &mut impl #private::StepVisitor) {
                    visitor.visit_input::<Self>();
                }
            },
            implementation: quote! {
                #[automatically_derived]
                #[diagnostic::do_not_recommend]
                impl #runtime::traits::TakesInput for #step {
                    type Input = #input;
                    const IS_DECLARED: () = ();
                }
            },
        }
    }
}

/// The attributes that go before the struct, and the impls that go after it.
fn supply_traits(
    item: &mut ItemStruct,
    mut traits: Vec<&str>,
    options: &Options,
) -> (TokenStream, TokenStream) {
    let private = private();
    let ident = &item.ident;
    let mut impls = TokenStream::new();
    match item.fields {
        // Stored as `{}` and not as `null`, so that it can gain a field later.
        Fields::Unit => {
            if traits.contains(&"Serialize") {
                impls.extend(quote! {
                    impl #private::serde::Serialize for #ident {
                        fn serialize<S: #private::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                            serializer.collect_map(::core::iter::empty::<((), ())>())
                        }
                    }
                });
            }
            if traits.contains(&"Deserialize") {
                impls.extend(quote! {
                    impl<'de> #private::serde::Deserialize<'de> for #ident {
                        fn deserialize<D: #private::serde::Deserializer<'de>>(deserializer: D) -> ::core::result::Result<Self, D::Error> {
                            deserializer.deserialize_ignored_any(#private::serde::de::IgnoredAny).map(|_| Self)
                        }
                    }
                });
            }
            traits.retain(|name| !name.ends_with("erialize"));
        }
        Fields::Named(_)
            if !options.is_manual("Deserialize")
                && !derives::has_serde_option(&item.attrs, "default") =>
        {
            item.attrs.push(syn::parse_quote!(#[serde(default)]));
        }
        _ => {}
    }
    (derives::prefix(&traits), impls)
}

/// Also takes `#[reduce]` off the field.
fn field_entry(step: &Ident, field: &mut Field, errors: &mut Errors) -> Option<TokenStream> {
    let reducers: Vec<_> = field
        .attrs
        .extract_if(.., |attribute| attribute.path().is_ident("reduce"))
        .collect();
    if let Some(second) = reducers.get(1) {
        errors.add(second, "a field has one reducer");
    }
    let private = private();
    let cfgs = cfgs(&field.attrs);
    let ident = field.ident.as_ref()?;
    let of_mut = |state: TokenStream| quote!(&mut #private::downcast_mut::<#step>(#state).#ident);
    let of = |state: TokenStream| quote!(&#private::downcast::<#step>(#state).#ident);
    let arguments = [of_mut(quote!(total)), of(quote!(before)), of(quote!(after))];
    let reducer = match reducers
        .first()
        .and_then(|attribute| errors.keep(reducer_call(attribute, &arguments)))
    {
        Some(call) => quote!(Some(|total, before, after| #call)),
        None => quote!(None),
    };
    let name = text_of(ident);
    let left = of_mut(quote!(left));
    let right = of_mut(quote!(right));
    Some(quote! {
        #(#cfgs)*
        #private::Field { name: #name, swap: |left, right| ::core::mem::swap(#left, #right), reducer: ::core::option::Option::#reducer }
    })
}

fn reducer_call(attribute: &Attribute, arguments: &[TokenStream]) -> Result<TokenStream> {
    const EXPECTED: &str = "expected `sum`, `append`, `merge` or `with = path`";
    let private = private();
    let mut call = None;
    attribute.parse_nested_meta(|option| {
        let path = &option.path;
        let reducer = match path.get_ident().map(Ident::to_string).as_deref() {
            Some("append") => {
                let before = &arguments[1];
                let extender = quote!(#private::reducers::probe(#before).extender());
                quote_spanned!(path.span()=> #private::reducers::#path(#(#arguments),*, #extender))
            }
            Some("sum" | "merge") => {
                quote_spanned!(path.span()=> #private::reducers::#path(#(#arguments),*))
            }
            Some("with") => {
                let function: Path = option.value()?.parse()?;
                quote!({ let () = #function(#(#arguments),*); ::core::result::Result::Ok(()) })
            }
            _ => return Err(option.error(EXPECTED)),
        };
        set_once(&mut call, &option, reducer)
    })?;
    call.ok_or_else(|| Error::new_spanned(attribute, EXPECTED))
}
