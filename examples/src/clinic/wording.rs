//! The sentences that no model may reword, in both languages.

use picoflow::prelude::*;

#[data]
#[derive(Copy, Default, PartialEq)]
pub enum Language {
    #[default]
    English,
    Spanish,
}

#[state]
pub struct Visit {
    pub language: Language,
}

pub struct Wording {
    english: &'static str,
    spanish: &'static str,
}

pub const BUSY: &str = "Please call the front desk. Por favor, llame a recepción.";
pub const GREETING: Wording = Wording {
    english: "Welcome to the dental clinic. What are your name and date of birth?",
    spanish: "Le atiende la clínica dental. ¿Cuál es su nombre y su fecha de nacimiento?",
};
pub const CONSENT: Wording = Wording {
    english: "We store your conversations for 90 days, and notes on your care until you ask us to erase them. Reply YES to consent.",
    spanish: "Guardamos sus conversaciones durante 90 días, y notas sobre su atención hasta que nos pida borrarlas. Responda SÍ para dar su consentimiento.",
};
pub const THANKS: Wording = Wording {
    english: "Thank you. How can I help?",
    spanish: "Gracias. ¿En qué puedo ayudarle?",
};
pub const BOOKED: Wording = Wording {
    english: "You are booked for",
    spanish: "Su cita queda reservada para el",
};
pub const FEE: Wording = Wording {
    english: "Cancelling within 48 hours costs $50. Reply YES to cancel.",
    spanish: "Cancelar con menos de 48 horas cuesta $50. Responda SÍ para cancelar.",
};
pub const EMERGENCY: Wording = Wording {
    english: "This may be an emergency. If you cannot breathe or swallow, call 911. We are alerting our staff.",
    spanish: "Puede ser una emergencia. Si no puede respirar o tragar, llame al 911. Estamos avisando al personal.",
};
pub const FETCHING: Wording = Wording {
    english: "A colleague will be with you shortly.",
    spanish: "Un compañero le atenderá enseguida.",
};
pub const UNKNOWN: Wording = Wording {
    english: "I don't know. The front desk can help.",
    spanish: "No lo sé. Recepción puede ayudarle.",
};
pub const CALL_US: Wording = Wording {
    english: "Please call the front desk.",
    spanish: "Por favor, llame a recepción.",
};
pub const OTHER_PATIENT: Wording = Wording {
    english: "Each conversation is about one patient. Please write again to begin a new one.",
    spanish: "Cada conversación trata de un solo paciente. Escriba de nuevo para empezar otra.",
};
pub const CONFIRM: Wording = Wording {
    english: "Reply YES to confirm your dental appointment:",
    spanish: "Responda SÍ para confirmar su cita dental:",
};
pub const CONFIRMED: Wording = Wording {
    english: "Thank you. Confirmed:",
    spanish: "Gracias. Confirmada:",
};

const SPANISH_WORDS: &str = "español hola buenos buenas soy llamo nací nacida nacido quiero necesito puedo tengo cita gracias sangrar";
const SIGNS_OF_EMERGENCY: [&str; 8] = [
    "can't breathe",
    "cannot breathe",
    "can't swallow",
    "stop bleeding",
    "knocked out",
    "no puedo respirar",
    "no puedo tragar",
    "de sangrar",
];

pub fn is_emergency(text: &str) -> bool {
    let text = text
        .to_lowercase()
        .replace('’', "'")
        .replace("cant ", "can't ");
    SIGNS_OF_EMERGENCY.iter().any(|sign| text.contains(sign))
}

impl Language {
    /// `None` if the text does not show it, as a name or a date does not.
    pub fn of(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let has = |word| {
            text.split(|it: char| !it.is_alphabetic())
                .any(|it| it == word)
        };
        if has("english") {
            return Some(Self::English);
        }
        (text.contains('¿') || SPANISH_WORDS.split(' ').any(has)).then_some(Self::Spanish)
    }
}

impl Wording {
    pub fn to(&self, language: Language) -> &'static str {
        match language {
            Language::English => self.english,
            Language::Spanish => self.spanish,
        }
    }

    /// In the language of this conversation.
    pub fn say(&self, cx: &Cx) -> &'static str {
        self.to(cx
            .state::<Visit>()
            .map_or(Language::English, |it| it.language))
    }
}
