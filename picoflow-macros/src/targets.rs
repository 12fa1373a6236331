//! Finds the steps that a method names in `go::<X>`, `cx.state::<X>` and the like.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    AngleBracketedGenericArguments, Attribute, Expr, FnArg, GenericArgument, Ident, ImplItemFn,
    Item, Pat, Path, PathArguments, Signature, Stmt, Type,
};

use crate::common::{cfgs, is_path_to, private, respan, runtime};

/// Expressions, each followed by a comma.
#[derive(Default)]
pub struct Found {
    pub targets: TokenStream,
    /// The signals of `cx.schedule::<X>`.
    pub scheduled: TokenStream,
}

pub fn find(method: &ImplItemFn, owner: &Type) -> Found {
    let generics = method
        .sig
        .generics
        .type_params()
        .map(|parameter| parameter.ident.clone())
        .collect();
    let cx = context_name(&method.sig);
    let cfgs = cfgs(&method.attrs);
    let mut finder = Finder {
        owner,
        cx,
        generics,
        locals: Vec::new(),
        cfgs,
        imports: Vec::new(),
        found: Found::default(),
    };
    finder.visit_block(&method.block);
    finder.found
}

fn context_name(signature: &Signature) -> Option<&Ident> {
    signature.inputs.iter().find_map(|input| {
        let FnArg::Typed(typed) = input else {
            return None;
        };
        let (Pat::Ident(name), Type::Reference(reference)) = (&*typed.pat, &*typed.ty) else {
            return None;
        };
        is_path_to(&reference.elem, "Cx").then_some(&name.ident)
    })
}

/// A target is named again outside its method, so it takes along the `cfg`s and imports around it.
struct Finder<'a> {
    owner: &'a Type,
    cx: Option<&'a Ident>,
    generics: Vec<Ident>,
    /// The items that the blocks around it declare.
    locals: Vec<Ident>,
    cfgs: Vec<Attribute>,
    imports: Vec<TokenStream>,
    found: Found,
}

/// How a call is known to be picoflow's. A program for the first release may have its own function
/// of any name that came later.
#[derive(Clone, Copy, PartialEq)]
enum KnownBy {
    Name,
    /// Its type is a step with an input.
    Input,
    /// The compiler compares the function with ours.
    Identity,
    /// It is a method of the context, and names a signal.
    Signal,
}

enum Callee<'a> {
    /// A function that is called with no arguments.
    Bare(&'a Path),
    /// With its receiver, if that is a variable.
    Method(Option<&'a Ident>),
    Other,
}

impl Finder<'_> {
    fn call(
        &mut self,
        callee: Callee<'_>,
        function: &Ident,
        arguments: &AngleBracketedGenericArguments,
    ) {
        let Some((edge, known_by)) = self.meaning(&callee, function) else {
            return;
        };
        let (Some(GenericArgument::Type(step @ Type::Path(path))), 1) =
            (arguments.args.first(), arguments.args.len())
        else {
            return;
        };
        let starts_with = |path: &Path, names: &[Ident]| {
            path.segments
                .first()
                .is_some_and(|first| names.contains(&first.ident))
        };
        // A step is not generic, and one that is declared in the method cannot be listed.
        let is_no_step = starts_with(&path.path, &self.locals)
            || path
                .path
                .segments
                .iter()
                .any(|segment| !segment.arguments.is_none());
        if starts_with(&path.path, &self.generics) || known_by != KnownBy::Name && is_no_step {
            return;
        }
        let step = if path.path.is_ident("Self") {
            self.owner
        } else {
            step
        };
        let runtime = runtime();
        let private = respan(private(), step.span());
        let edge = format_ident!("{edge}");
        let target = match (known_by, callee) {
            (KnownBy::Name, _) => {
                quote_spanned!(step.span()=> #private::Target::new::<#step>(#private::Edge::#edge))
            }
            (KnownBy::Input, _) => quote! {{
                #[allow(unused_imports)]
                use #private::NotAStep as _;
                #private::Target::with_input(<#private::Named<#step>>::WITH_INPUT, #private::Edge::#edge)
            }},
            (KnownBy::Identity, Callee::Bare(called))
                if !starts_with(called, &self.locals) && !starts_with(called, &self.generics) =>
            {
                let probe = quote!(#private::Functions(#called, #runtime::detour::<_>).whose(#runtime::detour::<#runtime::EndSession>));
                let target = quote_spanned!(step.span()=> #private::Target::detour(<#private::Named<#step>>::STEP, &|| #probe));
                quote! {{
                    #[allow(unused_imports)]
                    use #private::{Differ as _, NotAStep as _};
                    #target
                }}
            }
            (KnownBy::Identity, _) => return,
            (KnownBy::Signal, _) => {
                quote_spanned!(step.span()=> <#step as #runtime::signals::Signal>::INFO)
            }
        };
        let cfgs = &self.cfgs;
        let scoped =
            (self.imports.iter().rev()).fold(target, |inner, imports| quote!({ #imports #inner }));
        let found = match known_by {
            KnownBy::Signal => &mut self.found.scheduled,
            _ => &mut self.found.targets,
        };
        found.extend(quote!(#(#cfgs)* #scoped,));
    }

    fn path(&mut self, callee: Callee<'_>, path: &Path) {
        if let Some(last) = path.segments.last()
            && let PathArguments::AngleBracketed(arguments) = &last.arguments
        {
            self.call(callee, &last.ident, arguments);
        }
    }

    /// The variant of the runtime's `Edge` that a call of this name would be.
    fn meaning(&self, callee: &Callee<'_>, function: &Ident) -> Option<(&'static str, KnownBy)> {
        // Other types have methods of those names.
        let is_on_cx =
            matches!(callee, Callee::Method(Some(receiver)) if Some(*receiver) == self.cx);
        Some(match &*function.to_string() {
            "go" | "and_go" => ("Go", KnownBy::Name),
            "run_step" | "branch" => ("Child", KnownBy::Name),
            "start_at" => ("Start", KnownBy::Name),
            "state" | "state_mut" | "set_model" if is_on_cx => ("Use", KnownBy::Name),
            "go_with" => ("Go", KnownBy::Input),
            "detour_with" => ("Detour", KnownBy::Input),
            "run_step_with" | "branch_with" => ("Child", KnownBy::Input),
            "start_with" => ("Start", KnownBy::Input),
            "input" if is_on_cx => ("Use", KnownBy::Input),
            "schedule" | "schedule_at" if is_on_cx => ("Use", KnownBy::Signal),
            "detour" => ("Detour", KnownBy::Identity),
            _ => return None,
        })
    }

    fn under_cfgs(&mut self, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        let outer = self.cfgs.len();
        self.cfgs.extend(cfgs(attributes));
        visit(self);
        self.cfgs.truncate(outer);
    }

    /// A macro's input need not be Rust, so it is searched token by token.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |token: &TokenTree, wanted: char| matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted);
        for (index, token) in tokens.iter().enumerate() {
            match (token, &tokens[index + 1..]) {
                (TokenTree::Group(group), _) => self.scan(group.stream()),
                (TokenTree::Ident(function), [first, second, rest @ ..])
                    if is(first, ':') && is(second, ':') =>
                {
                    let end = rest
                        .iter()
                        .position(|token| is(token, '>'))
                        .map_or(0, |end| end + 1);
                    if let Ok(arguments) = syn::parse2(rest[..end].iter().cloned().collect()) {
                        let receiver = match &tokens[..index] {
                            [.., before, _, _] if is(before, '.') => None,
                            [.., TokenTree::Ident(receiver), dot] if is(dot, '.') => Some(receiver),
                            _ => None,
                        };
                        let is_bare = matches!(rest.get(end), Some(TokenTree::Group(call)) if call.stream().is_empty());
                        let path = path_ending(&tokens[..index + 3 + end], index);
                        let callee = match &path {
                            Some(path) if is_bare => Callee::Bare(path),
                            _ => Callee::Method(receiver),
                        };
                        self.call(callee, function, &arguments);
                    }
                }
                _ => {}
            }
        }
    }
}

/// The path that `tokens` end with, whose last segment begins at `last`. A method has none.
fn path_ending(tokens: &[TokenTree], last: usize) -> Option<Path> {
    let is = |token: &TokenTree, wanted: char| matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted);
    let mut start = last;
    while let [.., TokenTree::Ident(_), first, second] = &tokens[..start]
        && is(first, ':')
        && is(second, ':')
    {
        start -= 3;
    }
    match &tokens[..start] {
        [.., dot] if is(dot, '.') => None,
        [.., first, second] if is(first, ':') && is(second, ':') => None,
        _ => syn::parse2(tokens[start..].iter().cloned().collect()).ok(),
    }
}

fn declared(statement: &Stmt) -> Option<Ident> {
    let Stmt::Item(item) = statement else {
        return None;
    };
    Some(match item {
        Item::Const(item) => item.ident.clone(),
        Item::Enum(item) => item.ident.clone(),
        Item::Fn(item) => item.sig.ident.clone(),
        Item::Mod(item) => item.ident.clone(),
        Item::Struct(item) => item.ident.clone(),
        _ => return None,
    })
}

/// The attributes in front of a statement, whichever kind of expression holds them.
fn leading_attributes(statement: &Stmt) -> Vec<Attribute> {
    let parser = |input: syn::parse::ParseStream| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    syn::parse::Parser::parse2(parser, statement.to_token_stream()).unwrap_or_default()
}

impl<'ast> Visit<'ast> for Finder<'_> {
    fn visit_block(&mut self, block: &'ast syn::Block) {
        let imports = block.stmts.iter().filter_map(|statement| match statement {
            Stmt::Item(item @ (Item::Use(_) | Item::Type(_))) => {
                Some(quote!(#[allow(unused)] #item))
            }
            _ => None,
        });
        let imports: TokenStream = imports.collect();
        let outer = self.imports.len();
        self.imports
            .extend((!imports.is_empty()).then_some(imports));
        let locals = self.locals.len();
        self.locals.extend(block.stmts.iter().filter_map(declared));
        visit::visit_block(self, block);
        self.locals.truncate(locals);
        self.imports.truncate(outer);
    }

    // A nested item is an outside function.
    fn visit_item(&mut self, _: &'ast Item) {}

    fn visit_stmt(&mut self, statement: &'ast Stmt) {
        self.under_cfgs(&leading_attributes(statement), |finder| {
            visit::visit_stmt(finder, statement)
        });
    }

    fn visit_arm(&mut self, arm: &'ast syn::Arm) {
        self.under_cfgs(&arm.attrs, |finder| visit::visit_arm(finder, arm));
    }

    fn visit_expr_call(&mut self, call: &'ast syn::ExprCall) {
        match &*call.func {
            Expr::Path(function) if call.args.is_empty() && function.qself.is_none() => {
                self.path(Callee::Bare(&function.path), &function.path);
            }
            _ => visit::visit_expr_call(self, call),
        }
    }

    fn visit_expr_path(&mut self, path: &'ast syn::ExprPath) {
        self.path(Callee::Other, &path.path);
    }

    fn visit_expr_method_call(&mut self, call: &'ast syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        if let Some(arguments) = &call.turbofish {
            let receiver = if let Expr::Path(receiver) = &*call.receiver {
                receiver.path.get_ident()
            } else {
                None
            };
            self.call(Callee::Method(receiver), &call.method, arguments);
        }
    }

    fn visit_macro(&mut self, invocation: &'ast syn::Macro) {
        self.scan(invocation.tokens.clone());
    }
}
