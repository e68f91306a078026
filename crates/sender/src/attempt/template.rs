//! Running an endpoint's template, for an attempt or for a preview.

use carteiro_core::limits::TEMPLATE_OUTPUT_BYTES;
use carteiro_core::{Event, Invalid, Saved, Template};
use carteiro_store::{BodyShare, Error, Target};
use carteiro_transport::{Shape, Unsent};

use crate::{Refusal, Sender};

/// A longer template is parsed in its tenant's turn.
const QUICK_TO_PARSE: usize = 4 << 10;

impl Sender {
    /// A large body comes with its share of the tenant's memory, to be held for as long as the body is.
    pub(crate) async fn render(
        &self,
        target: &Target,
        template: Option<&Saved<Template>>,
        event: &Event,
    ) -> Result<(Shape, Option<BodyShare>), Error> {
        let Some(template) = template else { return Ok((None, None)) };
        let content_type = target.credentials.as_ref().and_then(|credentials| credentials.headers.content_type());
        if template.unparsed_bytes() <= QUICK_TO_PARSE
            && let Some(done) =
                template.get().map_or_else(|invalid| Some(Err(invalid)), |it| it.render_if_quick(event, content_type))
        {
            return Ok((Some(done), None));
        }
        let mut share = self.0.store.body_share(target.tenant, TEMPLATE_OUTPUT_BYTES).await?;
        let (template, event, content_type) = (template.clone(), event.clone(), content_type.map(str::to_owned));
        let render = move || template.get()?.render(&event, content_type.as_deref());
        let done = self.0.store.in_turn(target.tenant, render).await?;
        share.shrink_to(done.as_ref().ok().and_then(|rendering| rendering.body.as_ref()).map_or(0, String::capacity));
        Ok((Some(done), Some(share)))
    }

    /// What the endpoint would be sent if it had this template, or why that cannot be made.
    pub async fn preview(
        &self,
        target: &Target,
        template: Option<&Saved<Template>>,
        event: &Event,
    ) -> Result<Result<Unsent, Invalid>, Refusal> {
        let destination = target.destination().ok_or(Refusal::Undecryptable)?;
        let (shape, _share) = self.render(target, template, event).await?;
        Ok(shape
            .transpose()
            .and_then(|rendering| self.0.http.unsent(destination, &target.profile.rules, event, rendering)))
    }
}
