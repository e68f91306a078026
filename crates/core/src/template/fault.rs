//! Why a template could not be rendered for an event. No fault quotes the event's data.

use crate::Invalid;

const OTHER_FORMATS: &str = "for another format, set a Content-Type header";
const OTHER_FORMATS_IN_PORTUGUESE: &str = "para outro formato, defina um header Content-Type";

pub(super) enum Fault<'a> {
    /// With the expression that gave nothing.
    Missing(&'a str),
    NotScalar,
    NotCollection,
    Incomparable,
    NotDecimal,
    BadShift,
    AfterBackslash,
    LoopWithoutComma,
    ControlCharacter,
    BadSegment,
    NotJson(serde_json::Error),
    TooLong(usize),
    OutOfSteps,
    /// With the expression. This and the next two are found when a template is saved.
    NeverFits(&'a str),
    /// With the template's text up to the fault.
    JsonBreaksAt(String),
    UnfinishedJson,
}

impl Fault<'_> {
    pub fn of(&self, field: &str) -> Invalid {
        let say = |english: &str, portuguese: &str| Invalid::new(field, english, portuguese);
        match self {
            Self::Missing(name) => say(
                &format!("uses {name}, which is missing from this event"),
                &format!("usa {name}, que não existe neste evento"),
            ),
            Self::NotScalar => say(
                "has null, an array or an object where it needs a string, a number or a boolean",
                "tem null, uma lista ou um objeto onde precisa de um texto, um número ou um booleano",
            ),
            Self::NotCollection => say(
                "looks for the elements of a value that has none",
                "procura os elementos de um valor que não tem elementos",
            ),
            Self::Incomparable => {
                say("compares values that cannot be compared", "compara valores que não podem ser comparados")
            }
            Self::NotDecimal => say(
                "shifts a value that is not a number or a decimal such as 9.90, or is far too large or small",
                "aplica shift a um valor que não é um número nem um decimal como 9.90, ou é grande ou pequeno demais",
            ),
            Self::BadShift => say(
                "needs a whole number from -100 to 100 for shift",
                "precisa de um número inteiro de -100 a 100 para shift",
            ),
            Self::AfterBackslash => {
                say("has a value straight after a backslash", "tem um valor logo após uma barra invertida")
            }
            Self::LoopWithoutComma => say(
                "has a loop with no comma between its elements; end it with {% if not loop.last %},{% endif %}",
                "tem um laço sem vírgula entre os elementos; termine-o com {% if not loop.last %},{% endif %}",
            ),
            Self::NeverFits(name) => say(
                &format!("uses {{{{ {name} }}}}, which always fails, is missing, or is of the wrong kind there"),
                &format!("usa {{{{ {name} }}}}, que sempre falha, não existe ou é do tipo errado ali"),
            ),
            Self::JsonBreaksAt(text) => say(
                &format!("stops being JSON at the end of {text:?}; {OTHER_FORMATS}"),
                &format!("deixa de ser JSON no fim de {text:?}; {OTHER_FORMATS_IN_PORTUGUESE}"),
            ),
            Self::UnfinishedJson => say(
                &format!("ends before its JSON is whole; {OTHER_FORMATS}"),
                &format!("termina antes de completar o JSON; {OTHER_FORMATS_IN_PORTUGUESE}"),
            ),
            Self::ControlCharacter => say("would hold a control character", "conteria um caractere de controle"),
            Self::BadSegment => say(
                r#"would have a segment that is empty, "." or "..", or that holds ?, # or \"#,
                r#"teria um segmento vazio, "." ou "..", ou com ?, # ou \"#,
            ),
            Self::NotJson(error) => say(
                &format!("would not be JSON ({error}); {OTHER_FORMATS}"),
                &format!(
                    "não seria JSON (linha {}, coluna {}); {OTHER_FORMATS_IN_PORTUGUESE}",
                    error.line(),
                    error.column()
                ),
            ),
            Self::TooLong(most) => {
                say(&format!("would be over its limit of {most} bytes"), &format!("passaria do limite de {most} bytes"))
            }
            Self::OutOfSteps => say("takes too many steps for this event", "leva passos demais para este evento"),
        }
    }
}
