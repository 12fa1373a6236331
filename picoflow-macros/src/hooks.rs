//! The hooks of each trait, so that a mistake in one is told its fix.

use syn::{Error, Result, ReturnType, Signature, Type};

const SHARED: &[&str] = &[
    "async fn on_start(&mut self, cx: &mut Cx) -> Result<Start>",
    "async fn on_restore(&mut self, cx: &mut Cx) -> Result<()>",
    "async fn on_enter(&mut self, cx: &mut Cx) -> Result<()>",
    "async fn on_exit(&mut self, cx: &mut Cx) -> Result<()>",
    "async fn on_crossing(&self, cx: &Cx, message: Option<Message>, from: Option<&str>) -> Result<Option<Message>>",
    "async fn on_return(&mut self, cx: &mut Cx, from: &str) -> Result<Route>",
    "fn content_type(&self) -> Option<ContentType>",
    "fn is_end(&self, cx: &Cx) -> bool",
];

const CHAT: &[&str] = &[
    "fn prompt(&self, cx: &Cx) -> String",
    "fn model(&self) -> Option<Model>",
    "fn call_policy(&self) -> CallPolicy",
    "fn offers(&self, cx: &Cx, tool: &str) -> bool",
    "fn streaming(&self) -> Streaming",
    "fn check_response(&self, cx: &Cx, response: &ModelResponse) -> Result<Verdict>",
    "async fn on_response(&mut self, cx: &mut Cx, output: Self::Output) -> Result<Route>",
    "fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Option<bool>",
    "async fn on_llm_error(&mut self, cx: &mut Cx, error: &LlmError) -> Result<Recovery>",
    "async fn on_llm_blocked(&mut self, cx: &mut Cx, refusal: &Refusal) -> Result<Option<Route>>",
];

const REQUEST: &[&str] =
    &["async fn on_request(&self, cx: &Cx, request: &mut ModelRequest) -> Result<()>"];

const FORM: &[&str] = &[
    "async fn on_complete(&mut self, cx: &mut Cx, form: Self::Form) -> Result<Route>",
    "async fn check_field(&self, cx: &Cx, field: &YourFormField, draft: &YourFormDraft) -> Result<Verdict>",
    "async fn confirmation(&self, cx: &Cx, form: &Self::Form) -> Result<Option<Route>>",
];

const LOGIC: &[&str] = &["async fn run(&mut self, cx: &mut Cx) -> Result<Route>"];

const DECISION: &[&str] = &[
    "fn prompt(&self, cx: &Cx) -> String",
    "async fn on_decision(&mut self, cx: &mut Cx, answers: Self::Answers) -> Result<Route>",
    "fn questions(&self, cx: &Cx, questions: &mut [Question]) -> Result<()>",
    "fn facts(&self, cx: &Cx) -> Result<YourData>",
    "fn input(&self, cx: &Cx) -> Result<Vec<Message>>",
    "fn decision_policy(&self) -> DecisionPolicy",
    "async fn on_decision_error(&mut self, cx: &mut Cx, error: &DecisionError) -> Result<Option<Route>>",
];

const FLOW: &[&str] = &[
    "fn model(&self) -> Model",
    "fn configure(&self, config: &mut FlowConfig)",
    "fn call_policy(&self) -> CallPolicy",
    "fn decision_policy(&self) -> DecisionPolicy",
    "fn initial_step(&self, cx: &Cx) -> Result<InitialStep>",
    "async fn on_message(&self, cx: &mut Cx, message: &Message) -> Result<Option<Route>>",
    "async fn restore(&self, session: &mut StoredSession) -> Result<Restore>",
    "fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Option<bool>",
    "async fn on_llm_error(&self, cx: &mut Cx, error: &LlmError) -> Result<Recovery>",
    "async fn on_llm_blocked(&self, cx: &mut Cx, refusal: &Refusal) -> Result<Option<Route>>",
    "async fn on_decision_error(&self, cx: &mut Cx, error: &DecisionError) -> Result<Option<Route>>",
    "fn on_turn_error(&self, cx: &Cx, error: &picoflow::Error) -> AfterError",
];

/// A hook's signature, as users write it.
#[derive(Clone, Copy)]
pub struct Hook(&'static str);

impl Hook {
    /// Empty for a trait that is not picoflow's.
    pub fn all_of(trait_name: &str) -> Vec<Self> {
        let lists: &[&[&str]] = match trait_name {
            "Step" => &[CHAT, REQUEST, SHARED],
            "FormStep" => &[FORM, CHAT, REQUEST, SHARED],
            "LogicStep" => &[LOGIC, SHARED],
            "DecisionStep" => &[DECISION, REQUEST, SHARED],
            "Flow" => &[FLOW],
            _ => &[],
        };
        lists.concat().into_iter().map(Self).collect()
    }

    pub fn named(hooks: &[Self], signature: &Signature, trait_name: &str) -> Result<Self> {
        let written = signature.ident.to_string();
        let distance = |hook: &Self| strsim::damerau_levenshtein(hook.name(), &written);
        if let Some(hook) = hooks.iter().find(|hook| hook.name() == written) {
            return Ok(*hook);
        }
        let fix = match hooks
            .iter()
            .copied()
            .min_by_key(distance)
            .filter(|hook| distance(hook) * 3 <= written.len())
        {
            Some(near) => format!("Did you mean `{}`?", near.name()),
            None => {
                "Put #[tool] on it for the model to call it, or move it to a plain `impl` block"
                    .into()
            }
        };
        Err(Error::new(
            signature.ident.span(),
            format!("`{written}` is not a hook of `{trait_name}`. {fix}"),
        ))
    }

    fn name(self) -> &'static str {
        self.0
            .trim_start_matches("async ")
            .trim_start_matches("fn ")
            .split('(')
            .next()
            .unwrap_or_default()
    }

    fn is_async(self) -> bool {
        self.0.starts_with("async")
    }

    /// The variant of the runtime's `Hook`, if the engine needs to know whether this hook is overridden.
    pub fn tracked_variant(self) -> Option<String> {
        let is_tracked =
            self.is_async() || matches!(self.name(), "initial_step" | "offers" | "check_response");
        is_tracked.then(|| {
            self.name()
                .split('_')
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect()
        })
    }

    /// Checks the shape of `written`, and makes it `async` where the trait is. Types are left to rustc.
    pub fn conform(self, written: &mut Signature) -> Result<()> {
        let wanted: Signature = syn::parse_str(self.0)?;
        let is_needlessly_async = !self.is_async() && written.asyncness.take().is_some();
        let returns_future = matches!(&written.output, ReturnType::Type(_, ty) if matches!(**ty, Type::ImplTrait(_)));
        if self.is_async() && !returns_future {
            written
                .asyncness
                .get_or_insert(syn::Token![async](written.fn_token.span));
        }
        let lacks_result = matches!(
            (&written.output, &wanted.output),
            (ReturnType::Default, ReturnType::Type(..))
        );
        let message = if is_needlessly_async {
            format!(
                "this hook cannot be `async`. Fetch what it needs in `on_enter` or a tool, and write `{}`",
                self.0
            )
        } else if written.inputs.len() != wanted.inputs.len() || lacks_result {
            format!("write this hook as `{}`", self.0)
        } else {
            return Ok(());
        };
        Err(Error::new(written.ident.span(), message))
    }
}
