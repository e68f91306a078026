//! The words of Carteiro's domain, and its rules as pure functions: profiles, state transitions, envelopes and
//! signatures. It does no I/O and depends on no other Carteiro crate.

mod attempt;
pub mod channels;
mod credentials;
mod data;
mod decision;
mod document;
mod envelope;
mod event;
pub mod event_type;
mod filter;
mod health;
mod invalid;
mod keys;
pub mod limits;
mod masked_url;
mod notice;
mod oauth2;
mod order;
mod profile;
pub mod redaction;
mod secrets;
pub mod signature;
mod sort_key;
pub mod svix;
mod template;
mod tls_facts;
mod transition;
mod webhook;
mod words;

pub use attempt::Attempt;
pub use credentials::{ClientCertificate, CustomHeaders};
pub use data::EventData;
pub use decision::{Decision, Hold, Intent, Situation};
pub use document::Document;
pub use event::{Event, NewEvent, TenantRef, Verdict};
pub use filter::DataFilter;
pub use health::{Health, Observation};
pub use invalid::Invalid;
pub use keys::{
    ClientId, EndpointId, EndpointKey, EventId, JobKey, PauseKey, TenantId, TenantKey, WakeUp, WebhookId, WebhookKey,
};
pub use masked_url::MaskedUrl;
pub use notice::{Notice, origin_of};
pub use oauth2::{ClientAuth, OAuth2, ShownOAuth2};
pub use order::{Place, SeriesId, key_hash};
pub use profile::{HmacHeader, Override, Profile, Rules, Schedule};
pub use secrets::Secrets;
pub use template::{Rendering, Template, TemplateSource};
pub use tls_facts::{Fingerprint, TlsFacts, TlsVersion};
pub use transition::{Progress, State, Transition, Wait};
pub use webhook::Webhook;
pub use words::{
    ActorType, Encoding, Envelope, FailureReason, HeldBy, JobKind, JobState, Outcome, Role, Signature, Stage, Status,
    Trigger,
};
