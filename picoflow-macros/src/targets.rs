//! Finds the steps that a method names in `go::<X>`, `cx.state::<X>` and the like.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    AngleBracketedGenericArguments, Attribute, Expr, FnArg, GenericArgument, Ident, ImplItemFn,
    Item, Pat, PathArguments, Signature, Stmt, Type,
};

use crate::common::{cfgs, is_path_to, private};

/// `Target` expressions, each followed by a comma.
pub fn find(method: &ImplItemFn, owner: &Type) -> TokenStream {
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
        cfgs,
        imports: Vec::new(),
        found: TokenStream::new(),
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
    cfgs: Vec<Attribute>,
    imports: Vec<TokenStream>,
    found: TokenStream,
}

impl Finder<'_> {
    fn call(
        &mut self,
        receiver: Option<&Ident>,
        function: &Ident,
        arguments: &AngleBracketedGenericArguments,
    ) {
        let edge = match &*function.to_string() {
            "go" | "and_go" => quote!(Go),
            "run_step" | "branch" => quote!(Child),
            "start_at" => quote!(Start),
            // Other types have methods of these names.
            "state" | "state_mut" | "set_model" if receiver.is_some() && receiver == self.cx => {
                quote!(Use)
            }
            _ => return,
        };
        let (Some(GenericArgument::Type(step @ Type::Path(path))), 1) =
            (arguments.args.first(), arguments.args.len())
        else {
            return;
        };
        if path
            .path
            .segments
            .first()
            .is_some_and(|first| self.generics.contains(&first.ident))
        {
            return;
        }
        let step = if path.path.is_ident("Self") {
            self.owner
        } else {
            step
        };
        let private = private();
        let cfgs = &self.cfgs;
        let target =
            quote_spanned!(step.span()=> #private::Target::new::<#step>(#private::Edge::#edge));
        let scoped = self
            .imports
            .iter()
            .rev()
            .fold(target, |inner, imports| quote!({ #imports #inner }));
        self.found.extend(quote!(#(#cfgs)* #scoped,));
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
                        self.call(receiver, function, &arguments);
                    }
                }
                _ => {}
            }
        }
    }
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
        visit::visit_block(self, block);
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

    fn visit_expr_path(&mut self, path: &'ast syn::ExprPath) {
        if let Some(syn::PathSegment {
            ident,
            arguments: PathArguments::AngleBracketed(arguments),
        }) = path.path.segments.last()
        {
            self.call(None, ident, arguments);
        }
    }

    fn visit_expr_method_call(&mut self, call: &'ast syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        if let Some(arguments) = &call.turbofish {
            let receiver = if let Expr::Path(receiver) = &*call.receiver {
                receiver.path.get_ident()
            } else {
                None
            };
            self.call(receiver, &call.method, arguments);
        }
    }

    fn visit_macro(&mut self, invocation: &'ast syn::Macro) {
        self.scan(invocation.tokens.clone());
    }
}
